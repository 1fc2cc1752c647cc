"""The operators as Triton kernels. Reach them through `choice`, which needs no Triton to import."""
