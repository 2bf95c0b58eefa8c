"""The CPU kernels. They run only at lowering, so none needs a derivative or a batching rule."""
