"""Program files under PyTorch's compilers. A program file defines `program` and `inputs`."""
