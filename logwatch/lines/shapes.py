"""A line's shape is the line with all its digits made alike. What holds for any digits is worked out once a shape."""

ONE_DIGIT = bytes.maketrans(b"123456789", b"000000000")
