// How far each cache lags: the writes that are meant for it, and that it has not had.

/** A kubelet watches only the pods of its node, and the scheduler only those that have not finished. */
function isMeantFor(process, write) {
  return isKubelet(process) ? write.node === process : !(process === "scheduler" && write.finished);
}

class CacheLag {
  constructor(process, lane) {
    Object.assign(this, { process, lane, awaited: [], had: 0, isListed: false });
  }

  /** The lane adds up the caches that it stands for. */
  change(x, by) {
    if (by) this.lane.lag.push({ x, behind: (this.lane.lag.at(-1)?.behind ?? 0) + by });
  }

  await(x, writes) {
    this.change(x, writes.length - (this.awaited.length - this.had));
    Object.assign(this, { awaited: writes, had: 0 });
  }

  noteWrite(write) {
    if (!this.isListed || !isMeantFor(this.process, write)) return;
    this.awaited.push(write);
    this.change(write.x, 1);
  }

  noteRequest({ x }) {
    if (!this.isListed && !this.wait) this.lane.unlisted.push((this.wait = { from: x, to: Infinity }));
  }

  /** A list may come from a stale server, and so take the cache back in time. */
  noteArrival({ type, x, resourceVersion }, writes) {
    const isUnseen = (write) => write.resourceVersion > resourceVersion;
    if (type === "list" || !this.isListed) {
      this.endWait(x, true);
      return this.await(x, writes.slice(firstWhere(writes, isUnseen)).filter((it) => isMeantFor(this.process, it)));
    }
    const had = Math.max(this.had, firstWhere(this.awaited, isUnseen));
    this.change(x, this.had - had);
    this.had = had;
  }

  noteStop({ x }) {
    this.endWait(x, false);
    this.await(x, []);
  }

  endWait(x, isListed) {
    if (this.wait) this.wait.to = x;
    Object.assign(this, { wait: undefined, isListed });
  }
}

/** Fills in `lag` and `unlisted` of the caches' lanes, counting only the writes that are shown. */
function measureLag(run, isShown, laneOf) {
  const [caches, shared, writes] = [new Map(), new Map(), new Map()];
  for (const event of run.events) {
    const { process, kind } = event;
    if (event.type === "write" && isShown(event)) {
      append(writes, kind, event);
      shared.get(kind)?.forEach((cache) => cache.noteWrite(event));
      if (isKubelet(event.node)) caches.get(`${event.node} ${kind}`)?.noteWrite(event);
    } else if (event.stops) {
      caches.forEach((cache) => cache.process === event.stops && cache.noteStop(event));
    } else if (concernsCache(event)) {
      let cache = caches.get(`${process} ${kind}`);
      if (!cache) {
        const lane = laneOf(process, kind);
        if (!lane?.names.has(`${kind} cache`)) continue;
        caches.set(`${process} ${kind}`, (cache = new CacheLag(process, lane)));
        if (!isKubelet(process)) append(shared, kind, cache);
      }
      if (isReflectors(event)) cache.noteRequest(event);
      else cache.noteArrival(event, writes.get(kind) ?? []);
    }
  }
}

function lagAt(lane, x) {
  return lane.lag[firstWhere(lane.lag, (point) => point.x > x) - 1]?.behind ?? 0;
}
