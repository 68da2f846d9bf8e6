// Where an event is along the timeline. A unit of `x` is a microsecond while things happen. An idle gap shrinks, and
// events of one instant are set a little apart, so that their order shows.

const LONGEST_UNSHRUNK = 8000;
const LEAST_APART = 25;

class Axis {
  constructor(events) {
    this.events = events;
    /** The pairs of events that have an idle gap between them. */
    this.gaps = [];
    events.forEach((event, index) => {
      const previous = events[index - 1] ?? { micros: event.micros, x: -LEAST_APART };
      const idle = event.micros - previous.micros;
      const isGap = idle > LONGEST_UNSHRUNK;
      event.x = previous.x + (isGap ? 2500 + 500 * Math.log10(idle / LONGEST_UNSHRUNK) : Math.max(idle, LEAST_APART));
      if (isGap) this.gaps.push([previous, event]);
    });
    this.length = Math.max(events.at(-1).x, 1);
  }

  /** Converts between `x` and `micros`. */
  convert(value, from, to) {
    const index = firstWhere(this.events, (event) => event[from] >= value);
    const [before, after] = [this.events[index - 1], this.events[index]];
    if (!before || !after) return (before ?? after)[to];
    return before[to] + ((value - before[from]) / (after[from] - before[from])) * (after[to] - before[to]);
  }

  /** Round times between two places, about `apart` from each other. One that falls in a gap moves to its end. */
  ticks(from, to, apart) {
    const timeAt = (x) => this.convert(x, "x", "micros");
    const ticks = [];
    for (let x = Math.max(from, 0); x < Math.min(to, this.length); ) {
      const least = clamp((timeAt(x + apart) - timeAt(x - apart / 4)) * 0.8, 1, apart);
      const power = 10 ** Math.floor(Math.log10(least));
      const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= least);
      const round = Math.ceil(timeAt(x) / step) * step;
      if (round > this.events.at(-1).micros) break;
      const [before, after] = this.gaps[firstWhere(this.gaps, ([, end]) => end.micros > round)] ?? [];
      const next = before?.micros < round ? after.micros : round;
      // Where events are dense, the next round time may be far off.
      const micros = timeAt(x + 2 * apart) < next ? timeAt(x) : next;
      const place = Math.max(x, this.convert(micros, "micros", "x"));
      ticks.push({ x: place, label: clock(micros, clamp(6 - Math.floor(Math.log10(step)), 3, 6)) });
      x = place + apart * 0.8;
    }
    return ticks;
  }
}
