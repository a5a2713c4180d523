# The k nearest so far, as a max-heap on (distance, index).

cdef enum:
    FARTHEST = 0  # the top of the heap


cdef inline bint farther(double d, Py_ssize_t i, double e, Py_ssize_t j) noexcept nogil:
    return d > e or (d == e and i > j)


cdef inline void replace_farthest(
    double* distances, Py_ssize_t* indices, Py_ssize_t size, double distance, Py_ssize_t index
) noexcept nogil:
    cdef Py_ssize_t parent = FARTHEST, child = 1
    while child < size:
        if child + 1 < size:
            child += farther(
                distances[child + 1], indices[child + 1], distances[child], indices[child]
            )
        if not farther(distances[child], indices[child], distance, index):
            break
        distances[parent], indices[parent] = distances[child], indices[child]
        parent, child = child, 2 * child + 1
    distances[parent], indices[parent] = distance, index


cdef inline void sort_heap(double* distances, Py_ssize_t* indices, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t last, index
    cdef double distance
    for last in range(size - 1, 0, -1):
        distance, index = distances[last], indices[last]
        distances[last], indices[last] = distances[FARTHEST], indices[FARTHEST]
        replace_farthest(distances, indices, last, distance, index)
