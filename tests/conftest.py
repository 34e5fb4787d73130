import os

os.environ["OFFLOAD_VERIFY"] = "1"
os.environ.pop("OFFLOAD_TARGET", None)
