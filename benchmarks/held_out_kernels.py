"""Ten kernels written without sight of the compiler, to show whether its gains carry over."""

import math

from numpy import float32 as f32
from numpy import int32 as i32
from numpy import uint8 as u8

from tornado_py import prange


def _inside(i, size):
    return min(max(i, 0), size - 1)


def harris_response(src, out):
    """Harris and Stephens's corner measure, from central differences over a 5x5 window."""
    h, w = src.shape[0], src.shape[1]
    for y in prange(h):
        for x in prange(w):
            xx, xy, yy = f32(0.0), f32(0.0), f32(0.0)
            for dy in range(-2, 3):
                for dx in range(-2, 3):
                    v, u = _inside(y + dy, h), _inside(x + dx, w)
                    gx = f32(src[v, min(u + 1, w - 1)]) - f32(src[v, max(u - 1, 0)])
                    gy = f32(src[min(v + 1, h - 1), u]) - f32(src[max(v - 1, 0), u])
                    xx += gx * gx
                    xy += gx * gy
                    yy += gy * gy
            out[y, x] = xx * yy - xy * xy - f32(0.04) * (xx + yy) * (xx + yy)


def fill_depth_holes(depth, out):
    """Fills each zero from the first readings within 12 pixels in eight directions."""
    h, w = depth.shape[0], depth.shape[1]
    for y in prange(h):
        for x in prange(w):
            value = i32(depth[y, x])
            if value == 0:
                for dy in range(-1, 2):
                    for dx in range(-1, 2):
                        if dx == 0 and dy == 0:
                            continue
                        found, step = 0, 1
                        while found == 0 and step <= 12:
                            v, u = _inside(y + step * dy, h), _inside(x + step * dx, w)
                            found = i32(depth[v, u])
                            step += 1
                        # A hole is usually a shadow on the background, so the farthest wins.
                        value = max(value, found)
            out[y, x] = value


def pyramid_down(src, taps, out):
    """Blurs a colour image with five taps that sum to 16, and halves it."""
    h, w = src.shape[0], src.shape[1]
    for y in prange(out.shape[0]):
        for x in prange(out.shape[1]):
            for c in range(3):
                total = 0
                for j in range(5):
                    row = _inside(2 * y + j - 2, h)
                    for k in range(5):
                        total += taps[j] * taps[k] * i32(src[row, _inside(2 * x + k - 2, w), c])
                out[y, x, c] = u8((total + 128) >> 8)


def _linear(level):
    v = f32(level) / f32(255.0)
    return ((v + f32(0.055)) / f32(1.055)) ** f32(2.4) if v > f32(0.04045) else v / f32(12.92)


def _lab_curve(t):
    return t ** f32(0.33333333) if t > f32(0.008856) else f32(7.787) * t + f32(0.137931)


def rgb_to_lab(rgb, lab):
    """From 8-bit sRGB to CIELAB, with D65 as white."""
    for y in prange(rgb.shape[0]):
        for x in prange(rgb.shape[1]):
            r, g, b = _linear(rgb[y, x, 0]), _linear(rgb[y, x, 1]), _linear(rgb[y, x, 2])
            fx = _lab_curve(f32(0.433953) * r + f32(0.376219) * g + f32(0.189828) * b)
            fy = _lab_curve(f32(0.212671) * r + f32(0.715160) * g + f32(0.072169) * b)
            fz = _lab_curve(f32(0.017758) * r + f32(0.109477) * g + f32(0.872765) * b)
            lab[y, x, 0] = f32(116.0) * fy - f32(16.0)
            lab[y, x, 1] = f32(500.0) * (fx - fy)
            lab[y, x, 2] = f32(200.0) * (fy - fz)


def scanline_costs(costs, out):
    """Semi-global matching's path from left to right, over a volume of (y, x, disparity)."""
    n = costs.shape[2]
    for y in prange(costs.shape[0]):
        lowest = 65535
        for d in range(n):
            out[y, 0, d] = costs[y, 0, d]
            lowest = min(lowest, i32(costs[y, 0, d]))
        for x in range(1, costs.shape[1]):
            previous = lowest
            lowest = 65535
            for d in range(n):
                best = min(i32(out[y, x - 1, d]), previous + 120)
                if d > 0:
                    best = min(best, i32(out[y, x - 1, d - 1]) + 10)
                if d < n - 1:
                    best = min(best, i32(out[y, x - 1, d + 1]) + 10)
                total = i32(costs[y, x, d]) + best - previous
                out[y, x, d] = total
                lowest = min(lowest, total)


def ndt_score(points, m, cells, means, inverses, out):
    """A scan's score against a map of Gaussians, and its gradient in the translation.

    `m` takes points to the map, in units of cells. `cells` holds a Gaussian's index, or -1.
    """
    nz, ny, nx = cells.shape[0], cells.shape[1], cells.shape[2]
    score, gx, gy, gz = 0.0, 0.0, 0.0, 0.0
    for i in prange(points.shape[0]):
        px, py, pz = points[i, 0], points[i, 1], points[i, 2]
        x = m[0, 0] * px + m[0, 1] * py + m[0, 2] * pz + m[0, 3]
        y = m[1, 0] * px + m[1, 1] * py + m[1, 2] * pz + m[1, 3]
        z = m[2, 0] * px + m[2, 1] * py + m[2, 2] * pz + m[2, 3]
        if x >= 0 and x < nx and y >= 0 and y < ny and z >= 0 and z < nz:
            k = cells[int(z), int(y), int(x)]
            if k >= 0:
                dx, dy, dz = x - means[k, 0], y - means[k, 1], z - means[k, 2]
                ax = inverses[k, 0, 0] * dx + inverses[k, 0, 1] * dy + inverses[k, 0, 2] * dz
                ay = inverses[k, 1, 0] * dx + inverses[k, 1, 1] * dy + inverses[k, 1, 2] * dz
                az = inverses[k, 2, 0] * dx + inverses[k, 2, 1] * dy + inverses[k, 2, 2] * dz
                likelihood = math.exp(-0.5 * (dx * ax + dy * ay + dz * az))
                score += likelihood
                gx -= likelihood * ax
                gy -= likelihood * ay
                gz -= likelihood * az
    out[0], out[1], out[2], out[3] = score, gx, gy, gz


def predict_covariances(f, p, q, fp, out):
    """F P F' + Q for each of a bank of Kalman filters. `fp` is room for F P."""
    n = p.shape[1]
    for t in prange(p.shape[0]):
        for i in range(n):
            for j in range(n):
                total = 0.0
                for k in range(n):
                    total += f[t, i, k] * p[t, k, j]
                fp[t, i, j] = total
        for i in range(n):
            for j in range(n):
                total = q[i, j]
                for k in range(n):
                    total += fp[t, i, k] * f[t, j, k]
                out[t, i, j] = total


def rollout_costs(start, goal, controls, costmap, out):
    """Drives a bicycle model through each sequence of accelerations and steering angles.

    Steps are 0.05 s, cells 0.1 m and the wheelbase 0.5 m. A cell of 254 or more is a collision.
    """
    h, w = costmap.shape[0], costmap.shape[1]
    for i in prange(controls.shape[0]):
        x, y, heading, speed = start[0], start[1], start[2], start[3]
        cost = f32(0.0)
        for t in range(controls.shape[1]):
            push, steer = controls[i, t, 0], controls[i, t, 1]
            speed = min(max(speed + f32(0.05) * push, f32(0.0)), f32(3.0))
            heading += f32(0.05) * speed * math.tan(steer) / f32(0.5)
            x += f32(0.05) * speed * math.cos(heading)
            y += f32(0.05) * speed * math.sin(heading)
            cell = costmap[_inside(int(y * f32(10.0)), h), _inside(int(x * f32(10.0)), w)]
            if cell >= 254:
                cost += f32(1000.0)
                break
            cost += f32(0.01) * f32(cell) + f32(0.1) * push * push + steer * steer
        out[i] = cost + f32(10.0) * math.sqrt((x - goal[0]) ** 2 + (y - goal[1]) ** 2)


def mesh_ranges(rays, vertices, faces, ranges):
    """Moller and Trumbore's test of each ray from the origin against every triangle."""
    for i in prange(rays.shape[0]):
        dx, dy, dz = rays[i, 0], rays[i, 1], rays[i, 2]
        nearest = f32(100.0)
        for j in range(faces.shape[0]):
            a, b, c = faces[j, 0], faces[j, 1], faces[j, 2]
            sx, sy, sz = -vertices[a, 0], -vertices[a, 1], -vertices[a, 2]
            ex, ey, ez = vertices[b, 0] + sx, vertices[b, 1] + sy, vertices[b, 2] + sz
            fx, fy, fz = vertices[c, 0] + sx, vertices[c, 1] + sy, vertices[c, 2] + sz
            px, py, pz = dy * fz - dz * fy, dz * fx - dx * fz, dx * fy - dy * fx
            determinant = ex * px + ey * py + ez * pz
            if abs(determinant) < f32(1e-8):
                continue
            inverse = f32(1.0) / determinant
            u = (sx * px + sy * py + sz * pz) * inverse
            if u < 0 or u > 1:
                continue
            qx, qy, qz = sy * ez - sz * ey, sz * ex - sx * ez, sx * ey - sy * ex
            v = (dx * qx + dy * qy + dz * qz) * inverse
            t = (fx * qx + fy * qy + fz * qz) * inverse
            if v >= 0 and u + v <= 1 and t > 0:
                nearest = min(nearest, t)
        ranges[i] = nearest


def gaussian_process_mean(queries, samples, alpha, lengths, out):
    """The posterior mean under a Matern 5/2 kernel, with a length scale for each dimension."""
    for i in prange(queries.shape[0]):
        mean = 0.0
        for j in range(samples.shape[0]):
            squared = 0.0
            for k in range(samples.shape[1]):
                gap = (queries[i, k] - samples[j, k]) / lengths[k]
                squared += gap * gap
            r = math.sqrt(5.0 * squared)
            mean += alpha[j] * (1.0 + r + r * r / 3.0) * math.exp(-r)
        out[i] = mean
