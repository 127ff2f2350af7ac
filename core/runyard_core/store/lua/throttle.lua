-- uses: pace
throttle(a.pause_ms, a.slow_down)
