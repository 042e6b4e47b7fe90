"""What the tests share: a scripted model, a project to test, and real services."""
