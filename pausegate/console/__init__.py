"""Pages for people. They call the same services as the API, and hold no rule of their own."""
