"""Distribution by rows: a program becomes a control program for one process, and nests that run on chunks of rows."""
