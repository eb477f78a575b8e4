"""Ten more kernels, written without sight of the compiler, which was then tuned on them."""

import math

from numpy import float32 as f32
from numpy import int32 as i32
from numpy import uint8 as u8

from tornado_py import prange


def _clamp(i, size):
    return min(max(i32(i), 0), size - 1)


def non_local_means(src, out):
    h, w = src.shape[0], src.shape[1]
    for y in prange(h):
        for x in prange(w):
            total, weights = f32(0.0), f32(0.0)
            for v in range(y - 2, y + 3):
                for u in range(x - 2, x + 3):
                    distance = 0
                    for dy in range(-1, 2):
                        for dx in range(-1, 2):
                            here = i32(src[_clamp(y + dy, h), _clamp(x + dx, w)])
                            gap = here - i32(src[_clamp(v + dy, h), _clamp(u + dx, w)])
                            distance += gap * gap
                    weight = math.exp(f32(distance) * f32(-0.001))
                    total += weight * f32(src[_clamp(v, h), _clamp(u, w)])
                    weights += weight
            out[y, x] = u8(total / weights + f32(0.5))


def demosaic(raw, rgb):
    """Malvar, He and Cutler's filters, from a 12-bit RGGB mosaic to 8-bit colour."""
    h, w = raw.shape[0], raw.shape[1]
    for y in prange(h):
        for x in prange(w):
            centre = i32(raw[y, x])
            up, below = _clamp(y - 1, h), _clamp(y + 1, h)
            left, right = _clamp(x - 1, w), _clamp(x + 1, w)
            across = i32(raw[y, left]) + i32(raw[y, right])
            down = i32(raw[up, x]) + i32(raw[below, x])
            far_across = i32(raw[y, _clamp(x - 2, w)]) + i32(raw[y, _clamp(x + 2, w)])
            far_down = i32(raw[_clamp(y - 2, h), x]) + i32(raw[_clamp(y + 2, h), x])
            diagonal = i32(raw[up, left]) + i32(raw[up, right])
            diagonal += i32(raw[below, left]) + i32(raw[below, right])
            r, g, b = 16 * centre, 16 * centre, 16 * centre
            if y % 2 == x % 2:
                g = 8 * centre + 4 * (across + down) - 2 * (far_across + far_down)
                b = 12 * centre + 4 * diagonal - 3 * (far_across + far_down)
            else:
                r = 10 * centre + 8 * across - 2 * (diagonal + far_across) + far_down
                b = 10 * centre + 8 * down - 2 * (diagonal + far_down) + far_across
            if y % 2 == 1:
                r, b = b, r
            rgb[y, x, 0] = u8(min(max(r >> 8, 0), 255))
            rgb[y, x, 1] = u8(min(max(g >> 8, 0), 255))
            rgb[y, x, 2] = u8(min(max(b >> 8, 0), 255))


def template_match(image, template, out):
    """Normalised cross-correlation with a template of mean 0 and norm 1."""
    h, w = template.shape[0], template.shape[1]
    for y in prange(out.shape[0]):
        for x in prange(out.shape[1]):
            total, squares, cross = f32(0.0), f32(0.0), f32(0.0)
            for v in range(h):
                for u in range(w):
                    value = f32(image[y + v, x + u])
                    total += value
                    squares += value * value
                    cross += value * template[v, u]
            out[y, x] = cross / math.sqrt(max(squares - total * total / f32(h * w), f32(1.0)))


def patch_flow(before, after, points, flow):
    """Lucas-Kanade on 7x7 patches, until each has converged."""
    h, w = after.shape[0], after.shape[1]
    for i in prange(points.shape[0]):
        u, v = f32(0.0), f32(0.0)
        for _ in range(10):
            xx, xy, yy, xt, yt = f32(0.001), f32(0.0), f32(0.001), f32(0.0), f32(0.0)
            for y in range(points[i, 1] - 3, points[i, 1] + 4):
                for x in range(points[i, 0] - 3, points[i, 0] + 4):
                    gx = f32(0.5) * (before[y, x + 1] - before[y, x - 1])
                    gy = f32(0.5) * (before[y + 1, x] - before[y - 1, x])
                    j, k = _clamp(f32(y) + v, h - 1), _clamp(f32(x) + u, w - 1)
                    s, t = f32(x) + u - f32(k), f32(y) + v - f32(j)
                    upper = after[j, k] + s * (after[j, k + 1] - after[j, k])
                    lower = after[j + 1, k] + s * (after[j + 1, k + 1] - after[j + 1, k])
                    error = before[y, x] - (upper + t * (lower - upper))
                    xx += gx * gx
                    xy += gx * gy
                    yy += gy * gy
                    xt += gx * error
                    yt += gy * error
            determinant = xx * yy - xy * xy
            du, dv = (yy * xt - xy * yt) / determinant, (xx * yt - xy * xt) / determinant
            u += du
            v += dv
            if du * du + dv * dv < f32(0.0001):
                break
        flow[i, 0] = u
        flow[i, 1] = v


def hough_lines(points, normals, votes):
    for a in prange(votes.shape[0]):
        c, s = normals[a, 0], normals[a, 1]
        middle = f32(votes.shape[1] // 2) + f32(0.5)
        for i in range(points.shape[0]):
            votes[a, int(f32(points[i, 0]) * c + f32(points[i, 1]) * s + middle)] += 1


def laser_scan(walls, poses, ranges):
    """Walks each beam from cell to cell, until it meets a wall or leaves the map."""
    h, w = walls.shape[0], walls.shape[1]
    for i in prange(ranges.shape[0]):
        for k in prange(ranges.shape[1]):
            heading = poses[i, 2] + f32(k) * f32(6.2831853) / f32(ranges.shape[1])
            c, s = math.cos(heading), math.sin(heading)
            x, y = int(poses[i, 0]), int(poses[i, 1])
            per_x, per_y = f32(1.0) / max(abs(c), f32(1e-9)), f32(1.0) / max(abs(s), f32(1e-9))
            next_x = abs(f32(x + 1 if c > 0 else x) - poses[i, 0]) * per_x
            next_y = abs(f32(y + 1 if s > 0 else y) - poses[i, 1]) * per_y
            distance = f32(0.0)
            while x >= 0 and x < w and y >= 0 and y < h:
                if walls[y, x] != 0:
                    break
                if next_x < next_y:
                    distance = next_x
                    next_x += per_x
                    x += 1 if c > 0 else -1
                else:
                    distance = next_y
                    next_y += per_y
                    y += 1 if s > 0 else -1
            ranges[i, k] = distance


def skinning(vertices, joints, weights, bones, out):
    for i in prange(vertices.shape[0]):
        x, y, z = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        for axis in range(3):
            total = f32(0.0)
            for k in range(joints.shape[1]):
                j = joints[i, k]
                turned = bones[j, axis, 0] * x + bones[j, axis, 1] * y + bones[j, axis, 2] * z
                total += weights[i, k] * (turned + bones[j, axis, 3])
            out[i, axis] = total


def forward_kinematics(links, angles, tips):
    """A link is Denavit and Hartenberg's a, d, cos(alpha) and sin(alpha)."""
    for i in prange(angles.shape[0]):
        x, y, z = 0.0, 0.0, 0.0
        for k in range(links.shape[0]):
            j = links.shape[0] - 1 - k
            c, s = math.cos(angles[i, j]), math.sin(angles[i, j])
            along, aside = x + links[j, 0], links[j, 2] * y - links[j, 3] * z
            z = links[j, 3] * y + links[j, 2] * z + links[j, 1]
            x, y = c * along - s * aside, s * along + c * aside
        tips[i, 0] = x
        tips[i, 1] = y
        tips[i, 2] = z


def reprojection_cost(m, points, pairs, pixels, out):
    """Bundle adjustment's cost, with radial distortion and Cauchy's loss."""
    total = 0.0
    for i in prange(pairs.shape[0]):
        j, point = pairs[i, 0], pairs[i, 1]
        x, y, z = points[point, 0], points[point, 1], points[point, 2]
        depth = m[j, 2, 0] * x + m[j, 2, 1] * y + m[j, 2, 2] * z + m[j, 2, 3]
        if depth > 0.1:
            u = (m[j, 0, 0] * x + m[j, 0, 1] * y + m[j, 0, 2] * z + m[j, 0, 3]) / depth
            v = (m[j, 1, 0] * x + m[j, 1, 1] * y + m[j, 1, 2] * z + m[j, 1, 3]) / depth
            r2 = u * u + v * v
            focal = 525.0 * (1.0 + r2 * (-0.1 + 0.02 * r2))
            du, dv = focal * u - pixels[i, 0], focal * v - pixels[i, 1]
            total += math.log(1.0 + du * du + dv * dv)
    out[0] = total


def splat_points(points, density):
    """Shares each point among the eight voxels around it. Points collide, so it is no prange."""
    for i in range(points.shape[0]):
        x, y, z = int(points[i, 0]), int(points[i, 1]), int(points[i, 2])
        s, t, u = points[i, 0] - f32(x), points[i, 1] - f32(y), points[i, 2] - f32(z)
        for dz in range(2):
            for dy in range(2):
                for dx in range(2):
                    density[z + dz, y + dy, x + dx] += (
                        (s if dx == 1 else f32(1.0) - s)
                        * (t if dy == 1 else f32(1.0) - t)
                        * (u if dz == 1 else f32(1.0) - u)
                    )
