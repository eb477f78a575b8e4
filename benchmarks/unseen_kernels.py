"""Ten kernels written without sight of the compiler, to show whether its gains carry over."""

import math

from numpy import float32 as f32
from numpy import int32 as i32
from numpy import uint8 as u8

from tornado_py import prange


def _clip(i, size):
    return min(max(i, 0), size - 1)


def _middle(a, b, c):
    return max(min(a, b), min(max(a, b), c))


def median_depth(depth, out):
    """The 3x3 median, from the least, middle and greatest reading of each row of the window."""
    h, w = depth.shape[0], depth.shape[1]
    for y in prange(h):
        for x in prange(w):
            up, down = max(y - 1, 0), min(y + 1, h - 1)
            left, right = max(x - 1, 0), min(x + 1, w - 1)
            a, b, c = depth[up, left], depth[up, x], depth[up, right]
            d, e, f = depth[y, left], depth[y, x], depth[y, right]
            p, q, r = depth[down, left], depth[down, x], depth[down, right]
            low = max(min(a, b, c), min(d, e, f), min(p, q, r))
            mid = _middle(_middle(a, b, c), _middle(d, e, f), _middle(p, q, r))
            high = min(max(a, b, c), max(d, e, f), max(p, q, r))
            out[y, x] = _middle(low, mid, high)


def terrain_slopes(heights, slope, roughness):
    """Fits a plane to each 5x5 window of an elevation map with cells of 0.1 m."""
    h, w = heights.shape[0], heights.shape[1]
    for y in prange(h):
        for x in prange(w):
            total, along, across, squares = f32(0.0), f32(0.0), f32(0.0), f32(0.0)
            for dy in range(-2, 3):
                for dx in range(-2, 3):
                    z = heights[_clip(y + dy, h), _clip(x + dx, w)] - heights[y, x]
                    total += z
                    along += f32(dx) * z
                    across += f32(dy) * z
                    squares += z * z
            # The offsets' squares sum to 50 on each axis.
            tilt = (along * along + across * across) / f32(50.0)
            slope[y, x] = math.atan2(math.sqrt(tilt / f32(50.0)), f32(0.1))
            residual = squares - total * total / f32(25.0) - tilt
            roughness[y, x] = math.sqrt(max(residual, f32(0.0)) / f32(22.0))


def _pixel(position, size):
    return _clip(int(position + f32(0.5)), size)


def orb_descriptors(image, keypoints, spans, pairs, angles, out):
    """Turns a pattern of comparisons towards each patch's centroid, and packs their results.

    `spans` holds the half-width of the round patch at each distance from its middle row.
    """
    h, w, radius = image.shape[0], image.shape[1], spans.shape[0] - 1
    for i in prange(keypoints.shape[0]):
        x, y = keypoints[i, 0], keypoints[i, 1]
        mx, my = 0, 0
        for dy in range(-radius, radius + 1):
            span = spans[abs(dy)]
            for dx in range(-span, span + 1):
                level = i32(image[_clip(y + dy, h), _clip(x + dx, w)])
                mx += dx * level
                my += dy * level
        angle = math.atan2(f32(my), f32(mx))
        angles[i] = angle
        u, v, c, s = f32(x), f32(y), math.cos(angle), math.sin(angle)
        for j in range(out.shape[1]):
            bits = 0
            for bit in range(8):
                k = 8 * j + bit
                ax, ay, bx, by = pairs[k, 0], pairs[k, 1], pairs[k, 2], pairs[k, 3]
                first = image[_pixel(v + s * ax + c * ay, h), _pixel(u + c * ax - s * ay, w)]
                second = image[_pixel(v + s * bx + c * by, h), _pixel(u + c * bx - s * by, w)]
                if first < second:
                    bits |= 1 << bit
            out[i, j] = u8(bits)


def road_probability(rgb, means, roots, weights, out):
    """A mixture of Gaussians for the road's colour, against a uniform model of the rest.

    `roots` holds lower triangles that whiten each Gaussian. `weights` includes their normalisers.
    """
    for y in prange(rgb.shape[0]):
        for x in prange(rgb.shape[1]):
            density = f32(0.0)
            for k in range(means.shape[0]):
                r = f32(rgb[y, x, 0]) - means[k, 0]
                g = f32(rgb[y, x, 1]) - means[k, 1]
                b = f32(rgb[y, x, 2]) - means[k, 2]
                p = roots[k, 0, 0] * r
                q = roots[k, 1, 0] * r + roots[k, 1, 1] * g
                t = roots[k, 2, 0] * r + roots[k, 2, 1] * g + roots[k, 2, 2] * b
                density += weights[k] * math.exp(f32(-0.5) * (p * p + q * q + t * t))
            out[y, x] = density / (density + f32(5.96e-8))


def deskew_sweep(points, stamps, times, turns, shifts, out):
    """Moves each lidar point by the pose at its time, interpolated between inertial samples.

    `turns` holds rotation vectors and `shifts` translations, both from the start of the sweep.
    """
    for i in prange(points.shape[0]):
        a, b = 0, times.shape[0] - 1
        while b - a > 1:
            half = (a + b) // 2
            if times[half] <= stamps[i]:
                a = half
            else:
                b = half
        t = (stamps[i] - times[a]) / (times[b] - times[a])
        wx = turns[a, 0] + t * (turns[b, 0] - turns[a, 0])
        wy = turns[a, 1] + t * (turns[b, 1] - turns[a, 1])
        wz = turns[a, 2] + t * (turns[b, 2] - turns[a, 2])
        angle = math.sqrt(wx * wx + wy * wy + wz * wz)
        p, q = 1.0, 0.5
        if angle > 1e-5:
            p, q = math.sin(angle) / angle, (1.0 - math.cos(angle)) / (angle * angle)
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        cx, cy, cz = wy * z - wz * y, wz * x - wx * z, wx * y - wy * x
        x += p * cx + q * (wy * cz - wz * cy)
        y += p * cy + q * (wz * cx - wx * cz)
        z += p * cz + q * (wx * cy - wy * cx)
        out[i, 0] = x + shifts[a, 0] + t * (shifts[b, 0] - shifts[a, 0])
        out[i, 1] = y + shifts[a, 1] + t * (shifts[b, 1] - shifts[a, 1])
        out[i, 2] = z + shifts[a, 2] + t * (shifts[b, 2] - shifts[a, 2])


def tree_neighbours(queries, points, axes, nearest, distances):
    """Finds the nearest point within 1 m in a k-d tree, climbing back by parents with no stack.

    Node k has children 2k and 2k + 1. The root is node 1, and row 0 is unused.
    """
    n = points.shape[0]
    for i in prange(queries.shape[0]):
        best, found = f32(1.0), -1
        node, previous = 1, 0
        while node > 0:
            following = node >> 1
            if node < n:
                gap = queries[i, axes[node]] - points[node, axes[node]]
                near = 2 * node + 1 if gap > 0 else 2 * node
                if previous < node:
                    squared = f32(0.0)
                    for k in range(3):
                        offset = queries[i, k] - points[node, k]
                        squared += offset * offset
                    if squared < best:
                        best, found = squared, node
                    following = near
                elif previous == near and gap * gap < best:
                    following = near ^ 1
            previous = node
            node = following
        nearest[i] = found
        distances[i] = math.sqrt(best)


def photometric_gradient(points, levels, m, camera, image, out):
    """Direct alignment's Huber cost, its gradient in the pose, and the count of points in view."""
    h, w = image.shape[0], image.shape[1]
    focal, cx, cy = camera[0], camera[1], camera[2]
    cost, seen = 0.0, 0
    tx, ty, tz, rx, ry, rz = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for i in prange(points.shape[0]):
        px, py, pz = points[i, 0], points[i, 1], points[i, 2]
        x = m[0, 0] * px + m[0, 1] * py + m[0, 2] * pz + m[0, 3]
        y = m[1, 0] * px + m[1, 1] * py + m[1, 2] * pz + m[1, 3]
        z = m[2, 0] * px + m[2, 1] * py + m[2, 2] * pz + m[2, 3]
        if z > 0.1:
            u, v = focal * x / z + cx, focal * y / z + cy
            if u >= 0 and u < w - 1 and v >= 0 and v < h - 1:
                column, row = int(u), int(v)
                s, t = u - column, v - row
                a, b = f32(image[row, column]), f32(image[row, column + 1])
                c, d = f32(image[row + 1, column]), f32(image[row + 1, column + 1])
                top, bottom = a + s * (b - a), c + s * (d - c)
                error = top + t * (bottom - top) - f32(levels[i])
                pull = min(max(error, -9.0), 9.0)
                gx = pull * focal / z * ((1.0 - t) * (b - a) + t * (d - c))
                gy = pull * focal / z * (bottom - top)
                gz = -(gx * x + gy * y) / z
                cost += pull * (error - 0.5 * pull)
                seen += 1
                tx += gx
                ty += gy
                tz += gz
                rx += y * gz - z * gy
                ry += z * gx - x * gz
                rz += x * gy - y * gx
    out[0], out[1], out[2], out[3], out[4], out[5] = tx, ty, tz, rx, ry, rz
    out[6], out[7] = cost, seen


def scan_contexts(scans, out):
    """The greatest height in each ring and sector, out to 80 m, for a lidar 2 m above ground."""
    rings, sectors = out.shape[1], out.shape[2]
    for s in prange(scans.shape[0]):
        for j in range(rings):
            for k in range(sectors):
                out[s, j, k] = f32(0.0)
        for i in range(scans.shape[1]):
            x, y = scans[s, i, 0], scans[s, i, 1]
            reach = math.sqrt(x * x + y * y) / f32(80.0)
            if reach > 0 and reach < 1:
                turn = math.atan2(y, x) / f32(6.2831853) + f32(0.5)
                ring = _clip(int(reach * f32(rings)), rings)
                sector = _clip(int(turn * f32(sectors)), sectors)
                out[s, ring, sector] = max(out[s, ring, sector], scans[s, i, 2] + f32(2.0))


def schur_diagonal(starts, landmarks, w, inverses, u, out):
    """Each camera's 6x6 block of U - W inverse(V) W', bundle adjustment's preconditioner.

    W is in compressed rows of 6x3 blocks, and `inverses` holds each landmark's 3x3 block.
    """
    for c in prange(u.shape[0]):
        for i in range(6):
            for j in range(6):
                out[c, i, j] = u[c, i, j]
        for e in range(starts[c], starts[c + 1]):
            p = landmarks[e]
            for i in range(6):
                x, y, z = 0.0, 0.0, 0.0
                for k in range(3):
                    x += w[e, i, k] * inverses[p, k, 0]
                    y += w[e, i, k] * inverses[p, k, 1]
                    z += w[e, i, k] * inverses[p, k, 2]
                for j in range(6):
                    out[c, i, j] -= x * w[e, j, 0] + y * w[e, j, 1] + z * w[e, j, 2]


def pillar_features(points, counts, weights, biases, out):
    """PointPillars' encoder: a linear layer and ReLU on each point, pooled over its pillar."""
    for p in prange(points.shape[0]):
        for c in prange(weights.shape[0]):
            strongest = f32(0.0)
            for i in range(counts[p]):
                total = biases[c]
                for k in range(weights.shape[1]):
                    total += weights[c, k] * points[p, i, k]
                strongest = max(strongest, total)
            out[p, c] = strongest
