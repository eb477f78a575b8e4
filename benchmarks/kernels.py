"""The benchmark's kernels. Every contender compiles this same source; see `contenders`."""

import math

from numpy import float32 as f32
from numpy import int32 as i32
from numpy import uint8 as u8

from tornado_py import prange


def saxpy(alpha, x, y, out):
    for i in prange(x.shape[0]):
        out[i] = alpha * x[i] + y[i]


def dot(x, y, out):
    total = f32(0.0)
    for i in prange(x.shape[0]):
        total += x[i] * y[i]
    out[0] = total


def sgemv(a, x, out):
    for i in prange(a.shape[0]):
        total = f32(0.0)
        for j in range(a.shape[1]):
            total += a[i, j] * x[j]
        out[i] = total


def spmv(starts, columns, values, x, out):
    for i in prange(out.shape[0]):
        total = f32(0.0)
        for k in range(starts[i], starts[i + 1]):
            total += values[k] * x[columns[k]]
        out[i] = total


def rotate(src, dst):
    for y in prange(dst.shape[0]):
        for x in prange(dst.shape[1]):
            dst[y, x] = src[x, src.shape[1] - 1 - y]


def depth_to_metres(raw, out):
    for y in prange(raw.shape[0]):
        for x in prange(raw.shape[1]):
            out[y, x] = f32(raw[y, x]) * f32(0.0002)


def jacobi(a, out):
    for y in prange(1, a.shape[0] - 1):
        for x in prange(1, a.shape[1] - 1):
            out[y, x] = 0.25 * (a[y - 1, x] + a[y + 1, x] + a[y, x - 1] + a[y, x + 1])


def sgemm(a, b, c):
    for i in prange(c.shape[0]):
        for j in prange(c.shape[1]):
            total = f32(0.0)
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            c[i, j] = total


def nbody(bodies, forces):
    for i in prange(bodies.shape[0]):
        fx, fy, fz = f32(0.0), f32(0.0), f32(0.0)
        for j in range(bodies.shape[0]):
            dx = bodies[j, 0] - bodies[i, 0]
            dy = bodies[j, 1] - bodies[i, 1]
            dz = bodies[j, 2] - bodies[i, 2]
            inverse = f32(1.0) / math.sqrt(dx * dx + dy * dy + dz * dz + f32(0.01))
            pull = bodies[j, 3] * inverse * inverse * inverse
            fx += pull * dx
            fy += pull * dy
            fz += pull * dz
        forces[i, 0] = fx
        forces[i, 1] = fy
        forces[i, 2] = fz


def _normal_cdf(d):
    k = f32(1.0) / (f32(1.0) + f32(0.2316419) * abs(d))
    series = f32(1.781477937) + k * (f32(-1.821255978) + k * f32(1.330274429))
    series = k * (f32(0.31938153) + k * (f32(-0.356563782) + k * series))
    tail = f32(0.39894228) * math.exp(f32(-0.5) * d * d) * series
    return f32(1.0) - tail if d > 0 else tail


def blackscholes(price, strike, years, call, put):
    for i in prange(price.shape[0]):
        spread = f32(0.3) * math.sqrt(years[i])
        d1 = (math.log(price[i] / strike[i]) + f32(0.065) * years[i]) / spread
        n1, n2 = _normal_cdf(d1), _normal_cdf(d1 - spread)
        discounted = strike[i] * math.exp(f32(-0.02) * years[i])
        call[i] = price[i] * n1 - discounted * n2
        put[i] = discounted * (f32(1.0) - n2) - price[i] * (f32(1.0) - n1)


def dft(real, imag, out_real, out_imag):
    n = real.shape[0]
    for k in prange(n):
        re, im = f32(0.0), f32(0.0)
        for t in range(n):
            angle = f32(6.2831853) * f32(t) * f32(k) / f32(n)
            re += real[t] * math.cos(angle) + imag[t] * math.sin(angle)
            im += imag[t] * math.cos(angle) - real[t] * math.sin(angle)
        out_real[k] = re
        out_imag[k] = im


def mandelbrot(out):
    for y in prange(out.shape[0]):
        for x in prange(out.shape[1]):
            cr = f32(x) * f32(3.0) / f32(out.shape[1]) - f32(2.0)
            ci = f32(y) * f32(2.0) / f32(out.shape[0]) - f32(1.0)
            zr, zi, count = f32(0.0), f32(0.0), 0
            while count < 200 and zr * zr + zi * zi <= f32(4.0):
                zr, zi = zr * zr - zi * zi + cr, f32(2.0) * zr * zi + ci
                count += 1
            out[y, x] = count


def montecarlo(hits):
    for i in prange(hits.shape[0]):
        state, inside = i % 65521 + 1, 0
        for _ in range(32):
            state = (state * 25173 + 13849) & 65535
            x = f32(state) / f32(65536.0)
            state = (state * 25173 + 13849) & 65535
            y = f32(state) / f32(65536.0)
            if x * x + y * y <= f32(1.0):
                inside += 1
        hits[i] = inside


def convolution(src, weights, dst):
    h, w, r = src.shape[0], src.shape[1], weights.shape[0] // 2
    for y in prange(h):
        for x in prange(w):
            total = f32(0.0)
            for j in range(weights.shape[0]):
                for k in range(weights.shape[1]):
                    total += (
                        weights[j, k]
                        * src[min(max(y + j - r, 0), h - 1), min(max(x + k - r, 0), w - 1)]
                    )
            dst[y, x] = total


def bilateral(depth, out):
    h, w = depth.shape[0], depth.shape[1]
    for y in prange(h):
        for x in prange(w):
            total, weights = f32(0.0), f32(0.0)
            for dy in range(-2, 3):
                for dx in range(-2, 3):
                    other = depth[min(max(y + dy, 0), h - 1), min(max(x + dx, 0), w - 1)]
                    if other > 0:
                        jump = other - depth[y, x]
                        weight = math.exp(
                            f32(-50.0) * jump * jump - f32(dx * dx + dy * dy) * f32(0.03)
                        )
                        total += weight * other
                        weights += weight
            out[y, x] = total / max(weights, f32(1e-20))


def integrate(tsdf, weights, depth, m):
    h, w = depth.shape[0], depth.shape[1]
    for z in prange(tsdf.shape[0]):
        for y in prange(tsdf.shape[1]):
            for x in prange(tsdf.shape[2]):
                pz = m[2, 0] * f32(x) + m[2, 1] * f32(y) + m[2, 2] * f32(z) + m[2, 3]
                if pz > f32(0.01):
                    u = (m[0, 0] * f32(x) + m[0, 1] * f32(y) + m[0, 2] * f32(z) + m[0, 3]) / pz
                    v = (m[1, 0] * f32(x) + m[1, 1] * f32(y) + m[1, 2] * f32(z) + m[1, 3]) / pz
                    if u >= 0 and u < f32(w) and v >= 0 and v < f32(h):
                        gap = depth[int(v), int(u)] - pz
                        if gap > f32(-0.1):
                            old = weights[z, y, x]
                            new = min(gap * f32(10.0), f32(1.0))
                            tsdf[z, y, x] = (tsdf[z, y, x] * old + new) / (old + f32(1.0))
                            weights[z, y, x] = min(old + f32(1.0), f32(100.0))


def _mix(a, b, share):
    return a + (b - a) * share


def raycast(volume, out):
    h, w, n = out.shape[0], out.shape[1], volume.shape[0]
    for y in prange(h):
        for x in prange(w):
            dx = (f32(x) / f32(w) - f32(0.5)) * f32(0.9)
            dy = (f32(y) / f32(h) - f32(0.5)) * f32(0.9)
            t, hit = f32(1.0), f32(0.0)
            while t < f32(n - 2):
                px, py = f32(n // 2) + dx * t, f32(n // 2) + dy * t
                i, j, k = int(t), int(py), int(px)
                fx, fy = px - f32(k), py - f32(j)
                near = _mix(
                    _mix(volume[i, j, k], volume[i, j, k + 1], fx),
                    _mix(volume[i, j + 1, k], volume[i, j + 1, k + 1], fx),
                    fy,
                )
                far = _mix(
                    _mix(volume[i + 1, j, k], volume[i + 1, j, k + 1], fx),
                    _mix(volume[i + 1, j + 1, k], volume[i + 1, j + 1, k + 1], fx),
                    fy,
                )
                distance = _mix(near, far, t - f32(i))
                if distance < f32(0.05):
                    hit = t
                    break
                t += max(distance * f32(4.0), f32(0.5))
            out[y, x] = hit


def icp(vertices, model, normals, m, out):
    h, w = vertices.shape[0], vertices.shape[1]
    error, bx, by, bz, pairs = f32(0.0), f32(0.0), f32(0.0), f32(0.0), f32(0.0)
    for y in prange(h):
        for x in prange(w):
            vx, vy, vz = vertices[y, x, 0], vertices[y, x, 1], vertices[y, x, 2]
            px = m[0, 0] * vx + m[0, 1] * vy + m[0, 2] * vz + m[0, 3]
            py = m[1, 0] * vx + m[1, 1] * vy + m[1, 2] * vz + m[1, 3]
            pz = m[2, 0] * vx + m[2, 1] * vy + m[2, 2] * vz + m[2, 3]
            u, v = (px / pz + f32(0.5)) * f32(w), (py / pz + f32(0.5)) * f32(h)
            if vz > 0 and u >= 0 and u < f32(w) and v >= 0 and v < f32(h):
                j, k = int(v), int(u)
                nx, ny, nz = normals[j, k, 0], normals[j, k, 1], normals[j, k, 2]
                gap = (
                    nx * (model[j, k, 0] - px)
                    + ny * (model[j, k, 1] - py)
                    + nz * (model[j, k, 2] - pz)
                )
                if abs(gap) < f32(0.1):
                    error += gap * gap
                    bx += gap * (py * nz - pz * ny)
                    by += gap * (pz * nx - px * nz)
                    bz += gap * (px * ny - py * nx)
                    pairs += f32(1.0)
    out[0], out[1], out[2], out[3], out[4] = error, bx, by, bz, pairs


def normals(vertices, out):
    for y in prange(1, vertices.shape[0] - 1):
        for x in prange(1, vertices.shape[1] - 1):
            ax = vertices[y, x + 1, 0] - vertices[y, x - 1, 0]
            ay = vertices[y, x + 1, 1] - vertices[y, x - 1, 1]
            az = vertices[y, x + 1, 2] - vertices[y, x - 1, 2]
            bx = vertices[y + 1, x, 0] - vertices[y - 1, x, 0]
            by = vertices[y + 1, x, 1] - vertices[y - 1, x, 1]
            bz = vertices[y + 1, x, 2] - vertices[y - 1, x, 2]
            nx, ny, nz = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
            scale = f32(1.0) / math.sqrt(nx * nx + ny * ny + nz * nz + f32(1e-20))
            out[y, x, 0] = nx * scale
            out[y, x, 1] = ny * scale
            out[y, x, 2] = nz * scale


def grey(rgb, out):
    for y in prange(out.shape[0]):
        for x in prange(out.shape[1]):
            weighted = 77 * i32(rgb[y, x, 0]) + 150 * i32(rgb[y, x, 1]) + 29 * i32(rgb[y, x, 2])
            out[y, x] = u8(weighted >> 8)


def sobel(src, out):
    h, w = src.shape[0], src.shape[1]
    for y in prange(h):
        for x in prange(w):
            up, down, left, right = (
                max(y - 1, 0),
                min(y + 1, h - 1),
                max(x - 1, 0),
                min(x + 1, w - 1),
            )
            rising = i32(src[up, right]) - i32(src[down, left])
            falling = i32(src[down, right]) - i32(src[up, left])
            gx = rising + falling + 2 * (i32(src[y, right]) - i32(src[y, left]))
            gy = falling - rising + 2 * (i32(src[down, x]) - i32(src[up, x]))
            out[y, x] = u8(min(abs(gx) + abs(gy), 255))


def corners(src, circle, out):
    for y in prange(3, src.shape[0] - 3):
        for x in prange(3, src.shape[1] - 3):
            centre, bright, dark, longest = i32(src[y, x]), 0, 0, 0
            for k in range(25):
                value = i32(src[y + circle[k & 15, 0], x + circle[k & 15, 1]])
                bright = bright + 1 if value > centre + 10 else 0
                dark = dark + 1 if value < centre - 10 else 0
                longest = max(longest, max(bright, dark))
            out[y, x] = u8(longest >= 9)


def stereo(left, right, out):
    for y in prange(1, left.shape[0] - 1):
        for x in prange(17, left.shape[1] - 1):
            best, lowest = 0, 10000
            for d in range(16):
                cost = 0
                for dy in range(-1, 2):
                    for dx in range(-1, 2):
                        cost += abs(i32(left[y + dy, x + dx]) - i32(right[y + dy, x + dx - d]))
                if cost < lowest:
                    best, lowest = d, cost
            out[y, x] = u8(best)


def warp(src, m, out):
    h, w = src.shape[0], src.shape[1]
    for y in prange(out.shape[0]):
        for x in prange(out.shape[1]):
            scale = f32(1.0) / (m[2, 0] * f32(x) + m[2, 1] * f32(y) + m[2, 2])
            u = (m[0, 0] * f32(x) + m[0, 1] * f32(y) + m[0, 2]) * scale
            v = (m[1, 0] * f32(x) + m[1, 1] * f32(y) + m[1, 2]) * scale
            j, k = int(math.floor(v)), int(math.floor(u))  # noqa: RUF046 (Taichi's floor is a float)
            value = f32(0.0)
            if j >= 0 and j < h - 1 and k >= 0 and k < w - 1:
                top = _mix(src[j, k], src[j, k + 1], u - f32(k))
                value = _mix(top, _mix(src[j + 1, k], src[j + 1, k + 1], u - f32(k)), v - f32(j))
            out[y, x] = value


def nearest_centre(points, centres, labels):
    for i in prange(points.shape[0]):
        best, lowest = 0, f32(1e30)
        for c in range(centres.shape[0]):
            distance = f32(0.0)
            for k in range(points.shape[1]):
                distance += (points[i, k] - centres[c, k]) ** 2
            if distance < lowest:
                best, lowest = c, distance
        labels[i] = best


def histogram(image, counts):
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            counts[image[y, x]] += 1


def haversine(latitude, longitude, out):
    for i in prange(out.shape[0]):
        across = math.sin(0.5 * (longitude[i] - 0.2)) ** 2 * math.cos(latitude[i]) * 0.62
        share = math.sin(0.5 * (latitude[i] - 0.9)) ** 2 + across
        out[i] = 12742.0 * math.atan2(math.sqrt(share), math.sqrt(1.0 - share))


def erode(src, out):
    h, w = src.shape[0], src.shape[1]
    for y in prange(h):
        for x in prange(w):
            least = 255
            for dy in range(-2, 3):
                for dx in range(-2, 3):
                    least = min(
                        least, i32(src[min(max(y + dy, 0), h - 1), min(max(x + dx, 0), w - 1)])
                    )
            out[y, x] = u8(least)


def census(src, out):
    for y in prange(2, src.shape[0] - 2):
        for x in prange(2, src.shape[1] - 2):
            bits = 0
            for dy in range(-2, 3):
                for dx in range(-2, 3):
                    bits = bits * 2 + (1 if src[y + dy, x + dx] < src[y, x] else 0)
            out[y, x] = bits


def fir(signal, taps, out):
    for i in prange(out.shape[0]):
        total = f32(0.0)
        for k in range(taps.shape[0]):
            total += taps[k] * signal[i + k]
        out[i] = total


def hue(rgb, out):
    for y in prange(out.shape[0]):
        for x in prange(out.shape[1]):
            r, g, b = f32(rgb[y, x, 0]), f32(rgb[y, x, 1]), f32(rgb[y, x, 2])
            top = max(r, max(g, b))
            spread = top - min(r, min(g, b))
            sector = f32(0.0)
            if spread > 0:
                if top == r:
                    sector = (g - b) / spread
                elif top == g:
                    sector = f32(2.0) + (b - r) / spread
                else:
                    sector = f32(4.0) + (r - g) / spread
            out[y, x] = sector * f32(60.0)


def orientation(src, magnitude, angle):
    for y in prange(1, src.shape[0] - 1):
        for x in prange(1, src.shape[1] - 1):
            gx, gy = src[y, x + 1] - src[y, x - 1], src[y + 1, x] - src[y - 1, x]
            magnitude[y, x] = math.sqrt(gx * gx + gy * gy)
            angle[y, x] = math.atan2(gy, gx)


def undistort(src, out):
    h, w = src.shape[0], src.shape[1]
    for y in prange(h):
        for x in prange(w):
            u, v = (f32(x) - f32(w // 2)) / f32(w), (f32(y) - f32(h // 2)) / f32(w)
            r2 = u * u + v * v
            stretch = (f32(1.0) + r2 * (f32(-0.28) + f32(0.07) * r2)) * f32(w)
            k, j = int(u * stretch + f32(w // 2)), int(v * stretch + f32(h // 2))
            out[y, x] = src[min(max(j, 0), h - 1), min(max(k, 0), w - 1)]


def particle_weights(poses, beams, field, out):
    h, w = field.shape[0], field.shape[1]
    for i in prange(poses.shape[0]):
        score = f32(0.0)
        for k in range(beams.shape[0]):
            heading = poses[i, 2] + beams[k, 1]
            x = int(poses[i, 0] + beams[k, 0] * math.cos(heading))
            y = int(poses[i, 1] + beams[k, 0] * math.sin(heading))
            if x >= 0 and x < w and y >= 0 and y < h:
                score += field[y, x]
        out[i] = score


def _ones(word):
    word = word - ((word >> 1) & 0x5555)
    word = (word & 0x3333) + ((word >> 2) & 0x3333)
    word = (word + (word >> 4)) & 0x0F0F
    return (word + (word >> 8)) & 31


def hamming_match(queries, known, out):
    for i in prange(queries.shape[0]):
        best, lowest = 0, 1000
        for j in range(known.shape[0]):
            distance = 0
            for k in range(16):
                distance += _ones(i32(queries[i, k]) ^ i32(known[j, k]))
            if distance < lowest:
                best, lowest = j, distance
        out[i] = best


def kepler(anomaly, eccentricity, out):
    for i in prange(out.shape[0]):
        e, guess = eccentricity[i], anomaly[i]
        for _ in range(30):
            step = (guess - e * math.sin(guess) - anomaly[i]) / (1.0 - e * math.cos(guess))
            guess -= step
            if abs(step) < 1e-12:
                break
        out[i] = guess


def ransac_inliers(planes, points, out):
    for i in prange(planes.shape[0]):
        count = 0
        for j in range(points.shape[0]):
            gap = (
                planes[i, 0] * points[j, 0]
                + planes[i, 1] * points[j, 1]
                + planes[i, 2] * points[j, 2]
            )
            if abs(gap - planes[i, 3]) < f32(0.05):
                count += 1
        out[i] = f32(count)
