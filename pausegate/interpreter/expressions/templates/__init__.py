"""Text with `{…}` or `{{ … }}` placeholders, whose arithmetic is exact."""
