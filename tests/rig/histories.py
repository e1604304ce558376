def anonymous(value):
    """Without the host and process that recorded it."""
    if isinstance(value, dict):
        renamed = {"identity": "recorded", "taskQueue": {"name": "pausegate"}}
        return {key: renamed.get(key) or anonymous(item) for key, item in value.items()}
    return [anonymous(item) for item in value] if isinstance(value, list) else value
