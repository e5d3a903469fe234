COLUMN = "age"
