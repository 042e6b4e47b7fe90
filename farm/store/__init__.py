"""What is kept under $FARM_HOME: runs in SQLite, and files by digest."""
