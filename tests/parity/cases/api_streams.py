"""Lists that come as a watch, watches over WebSocket, and versions and tokens that the server cannot serve."""

import base64
import json
from itertools import islice

from _api import STREAMED, Resource, names, ok, outcome, rv, story, until_end


def first(events):
    event = next(events)
    return {"type": event["type"], "code": event["object"].get("code"), "reason": event["object"].get("reason")}


def case_initial_events_end_in_a_bookmark(k):
    objects = Resource(k, "Secret")
    written = [objects.create(name) for name in "ab"]
    for start, query in {
        "unset": {},
        "exact": {"resourceVersion": rv(written[1])},
        "older": {"resourceVersion": rv(written[0])},
    }.items():
        *initial, bookmark = islice(objects.watch(**STREAMED, **query), 3)
        meta = bookmark["object"]["metadata"]
        k.see(
            start,
            {
                "initial": sorted(story(initial)),
                "then": bookmark["type"],
                "annotations": meta.get("annotations"),
                "kind": bookmark["object"]["kind"],
                "is current": int(meta["resourceVersion"]) >= int(rv(written[1])),
            },
        )


def case_a_streamed_list_goes_on_as_a_watch(k):
    objects = Resource(k, "Secret")
    objects.create("a")
    events = objects.watch(**STREAMED, labelSelector="x")
    k.see("of an empty list", next(events)["type"])
    ok(objects.merge("a", {"metadata": {"labels": {"x": "1"}}}))
    objects.create("end", {"labels": {"x": "1"}})
    k.see("then", story(event for event in until_end(events) if event["type"] != "BOOKMARK"))


def case_without_initial_events(k):
    objects = Resource(k, "Secret")
    start = rv(objects.create("a"))
    events = objects.watch(sendInitialEvents="false", resourceVersionMatch="NotOlderThan", resourceVersion=start)
    objects.create("b")
    objects.create("end")
    k.see("only what follows", story(until_end(events)))


def case_options_that_do_not_go_together(k):
    objects = Resource(k, "Secret")
    k.see("no match", first(objects.watch(sendInitialEvents="true")))
    k.see("exact", first(objects.watch(sendInitialEvents="true", resourceVersionMatch="Exact", resourceVersion="1")))
    k.see("a match alone", first(objects.watch(resourceVersionMatch="NotOlderThan")))
    k.see("in a list", outcome(objects.list(sendInitialEvents="true")))


def case_a_version_that_is_too_new(k):
    objects = Resource(k, "Secret")
    future = str(int(rv(objects.create("a"))) + 10**9)
    k.see("list", outcome(objects.list(resourceVersion=future)))
    k.see("get", outcome(objects.get("a", resourceVersion=future)))
    k.see("streamed", first(objects.watch(**STREAMED, resourceVersion=future)))


def case_continue_tokens(k):
    objects = Resource(k, "Secret")
    for name in "abc":
        objects.create(name)
    page = ok(objects.list(limit=1))
    token = page["metadata"]["continue"]
    k.see("used twice", [names(objects.list(limit=1, **{"continue": token})) for _ in range(2)])
    k.see("with a version", outcome(objects.list(resourceVersion=rv(page), **{"continue": token})))
    k.see("with version 0", names(objects.list(resourceVersion="0", **{"continue": token})))
    k.see(
        "with a match",
        outcome(objects.list(resourceVersionMatch="NotOlderThan", resourceVersion="0", **{"continue": token})),
    )
    k.see("cut short", outcome(objects.list(**{"continue": token[:-8]})))
    k.see("made up", outcome(objects.list(**{"continue": base64.b64encode(b"{}").decode().rstrip("=")})))


def case_a_watch_over_websocket(k):
    objects = Resource(k, "Secret")
    start = rv(objects.create("a"))
    for name in "b", "c":
        objects.create(name, data={"long": "YWFh" * 30_000})
    reply, messages = k.websocket(k.path("secrets"), watch="true", resourceVersion=start, timeoutSeconds=1)
    k.see("handshake", [reply.code, reply.headers["Upgrade"], reply.headers["Sec-WebSocket-Accept"]])
    k.see("messages", [[code, story([json.loads(text)]) if code == 1 else None] for code, text in messages])
    k.see("of a kind that is not served", k.websocket(k.path("nothings"), watch="true")[0].code)
