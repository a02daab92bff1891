"""What differs between two versions of a file: its `fields`, its `comments` or its `lines`. Pure."""
