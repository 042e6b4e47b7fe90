"""The `farm` command. A command imports what it needs when it runs, so that `farm --help` stays quick."""
