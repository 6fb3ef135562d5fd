"""The constraint language: text to tree, and tree to claims that can be tested."""
