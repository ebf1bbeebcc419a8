"""The JSON of other helpdesks. Each module recognizes, files and reads the records of one."""
