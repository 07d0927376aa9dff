"""The bounds that most contracts share. They keep every offset within 32 bits."""

#: Twice what the second and third axes of a grid can count.
LONG = 2**17
HUGE = 2**30
#: With `LONG` rows, the widest that stays within `HUGE`.
WIDE = HUGE // LONG

VECTORS = "Assume that no tensor spans more than 2^30 elements of storage."
SHORTER_VECTORS = "Assume that there are at most 2^22 values."
MATRICES = (
    "Assume that no dimension is longer than 2^17, and no tensor spans more than 2^30 elements of storage."
)

#: Each dimension of a matrix at its longest, beside a short one and beside the longest that fits.
TALL_AND_WIDE = ((LONG, 3), (3, LONG), (LONG, WIDE), (WIDE, LONG))
#: The same for a product's M, N and K.
PRODUCTS = ((LONG, 3, 5), (3, LONG, 5), (3, 5, LONG), (LONG, WIDE, 5))
