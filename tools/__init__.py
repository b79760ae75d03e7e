"""Commands for those who write and publish the book."""
