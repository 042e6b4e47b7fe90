# Tests the skills that a merge request can break. farm.toml is read from the target branch.
#
# CI/CD variables:
#   SKILLFARM_SOURCE   what pip should install, such as git+URL@TAG
#   GITLAB_TOKEN       a project token with the api scope and the Reporter role; CI_JOB_TOKEN cannot comment
#   your model's key, such as ANTHROPIC_API_KEY
.skillfarm:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  before_script:
    - pip install --quiet "${SKILLFARM_SOURCE:?Set it to the git URL of skillfarm}"

skillfarm:
  extends: .skillfarm
  # Needs a privileged runner. With a farm of your own, drop the service and add --server URL.
  services: [docker:dind]
  variables:
    GIT_SUBMODULE_STRATEGY: recursive
    DOCKER_HOST: tcp://docker:2375
    DOCKER_TLS_CERTDIR: ""
    FARM_WORK_DIR: $CI_BUILDS_DIR # The service sees this folder too.
  script:
    - farm run --changed --json --junit skillfarm.xml --html skillfarm.html > skillfarm.json
  after_script:
    - farm show last
  artifacts:
    when: always
    paths: [skillfarm.json, skillfarm.html]
    reports:
      junit: skillfarm.xml

# A job of its own, which checks nothing out and treats the result as data.
skillfarm-post:
  extends: .skillfarm
  needs: [skillfarm]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $GITLAB_TOKEN
      when: always
  variables:
    GIT_STRATEGY: none
  script:
    - farm post skillfarm.json
