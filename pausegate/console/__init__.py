"""The web console. It shows what the services say, and holds no rule of its own."""
