"""Services, endpoints, Ingresses and NetworkPolicies."""

import json
import re

from _api import (Resource, backend, complaints, content, generation, names, ok, outcome, pick, see_changes,
                  see_refusals, see_spec_refusals, temporary, warnings)

HTTP = [{"port": 80}]


def unallocated(reply):
    """An object's content, with placeholders for its cluster IP and node ports."""
    text = re.sub(r"10\.96\.\d+\.\d+", "IP", json.dumps(content(reply)))
    return json.loads(re.sub(r"\b3[0-2]\d{3}\b", '"PORT"', text))


def case_service_validation(k):
    see_spec_refusals(
        k, "Service", {"ports": HTTP}, no_ports={"ports": []}, unnamed={"ports": [{"port": 80}, {"port": 81}]},
        twice={"ports": [{"name": "a", "port": 80}, {"name": "b", "port": 80}]}, type={"type": "Other"},
        node_port={"ports": [{"port": 80, "nodePort": 30001}]}, target={"ports": [{"port": 80, "targetPort": "80"}]},
        headless={"type": "NodePort", "clusterIP": "None"}, no_name={"type": "ExternalName"},
        policy={"externalTrafficPolicy": "Local"}, loopback={"externalIPs": ["127.0.0.1"]},
        address={"clusterIP": "a"}, outside={"clusterIP": "192.0.2.1"}, dual={"ipFamilyPolicy": "RequireDualStack"},
        v6={"ipFamilies": ["IPv6"]})


def case_service_defaults(k):
    services = Resource(k, "Service")
    for name, spec in {"alias": {"type": "ExternalName", "externalName": "example.com"}, "bare": {"clusterIP": "None"},
                       "sticky": {"ports": HTTP, "sessionAffinity": "ClientIP", "ipFamilyPolicy": "PreferDualStack"},
                       "balanced": {"type": "LoadBalancer", "ports": HTTP, "externalTrafficPolicy": "Local"},
                       "direct": {"type": "LoadBalancer", "ports": HTTP,
                                  "allocateLoadBalancerNodePorts": False}}.items():
        k.see(name, unallocated(services.post(services.body(name, spec=spec))))
    k.see("by type", names(services.list(fieldSelector="spec.type=LoadBalancer")))
    k.see("headless", names(services.list(fieldSelector="spec.clusterIP=None")))


def case_service_type_changes(k):
    services = Resource(k, "Service")
    services.create("a", spec={"ports": HTTP})
    for step, spec in enumerate([{"type": "NodePort"}, {"type": "LoadBalancer", "externalTrafficPolicy": "Local"},
                                 {"type": "ClusterIP"}, {"type": "ExternalName", "externalName": "example.com"},
                                 {"type": "ClusterIP", "externalName": None}]):
        k.see(f"{step} {spec['type']}", unallocated(services.merge("a", {"spec": spec})))
    see_changes(k, services, "a", address={"spec": {"clusterIP": "None"}})


def case_allocations_are_kept_and_released(k):
    services = Resource(k, "Service")
    fresh = {"type": "NodePort", "ports": [{"name": "tcp", "port": 53}, {"name": "udp", "port": 53, "protocol": "UDP"}]}
    first = services.create("a", spec=fresh)["spec"]
    node_port = first["ports"][0]["nodePort"]
    k.see("protocols share a node port", first["ports"][1]["nodePort"] == node_port)
    k.see("an update keeps them", ok(services.put("a", services.body("a", spec=fresh)))["spec"] == first)

    def take(name, number):
        return services.post(services.body(name,
                                           spec={"type": "NodePort", "ports": [{"port": 80, "nodePort": number}]}))

    k.see("taken", outcome(take("b", node_port)))
    k.see("out of range", complaints(take("b", 80)))
    ok(services.merge("a", {"spec": {"type": "ClusterIP"}}))
    k.see("free after a change of type", outcome(take("b", node_port)))
    k.see("delete answers with", ok(services.delete("a"))["kind"])
    k.see("free after a delete",
          outcome(services.post(services.body("c", spec=pick(first, "clusterIP") | {"ports": HTTP}))))


def case_load_balancer_status(k):
    services, status = Resource(k, "Service"), {"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}}
    services.create("a", spec={"type": "LoadBalancer", "loadBalancerClass": "example.com/none", "ports": HTTP})
    k.see("set", ok(services.merge("a/status", status))["status"])
    see_changes(k, services, "a", its_class={"spec": {"loadBalancerClass": "example.com/other"}})
    k.see("cleared with the type", ok(services.merge("a", {"spec": {"type": "ClusterIP"}}))["status"])
    k.see("refused", complaints(services.merge("a/status", status)))


def case_the_kubernetes_service(k):
    service = ok(k.request("GET", "/api/v1/namespaces/default/services/kubernetes"))
    k.see("service", [service["metadata"]["labels"], service["spec"]["clusterIP"],
                      pick(service["spec"]["ports"][0], "name", "port", "protocol")])


def case_endpoints(k):
    subset = {"addresses": [{"ip": "192.0.2.1"}], "ports": HTTP}
    k.see("defaults", content(Resource(k, "Endpoints").dry_create("a", subsets=[subset])))
    see_refusals(k, "Endpoints", nobody={"subsets": [{"ports": HTTP}]},
                 link_local={"subsets": [{"addresses": [{"ip": "fe80::1"}]}]})
    slices, fields = Resource(k, "EndpointSlice"), {"endpoints": [{"addresses": ["192.0.2.1"]}], "ports": HTTP}
    k.see("slice", content(slices.post(slices.body("a", addressType="IPv4", **fields))))
    k.see("labels count", generation(slices.merge("a", {"metadata": {"labels": {"a": "b"}}})))
    see_refusals(k, "EndpointSlice", no_type=fields, other_family=fields | {"addressType": "IPv6"})


def case_ingress(k):
    def rule(host="example.com", **path):
        return {"rules": [{"host": host, "http": {"paths": [
            {"path": "/", "pathType": "Prefix", "backend": backend()["defaultBackend"], **path}]}}]}

    see_spec_refusals(k, "Ingress", {}, empty={}, wildcard=rule("*.example.com"), inner_wildcard=rule("a.*.com"),
                      address=rule("192.0.2.1"), no_type=rule(pathType=None), relative=rule(path="a"),
                      no_port=rule(backend={"service": {"name": "a"}}), no_backend=rule(backend={}))
    noted = {"annotations": {"kubernetes.io/ingress.class": "a"}}
    k.see("annotation", warnings(Resource(k, "Ingress").dry_create("a", noted, spec=backend())))


def case_default_ingress_class_alone(k):
    def chosen():
        return ok(Resource(k, "Ingress").dry_create("a", spec=backend()))["spec"].get("ingressClassName")

    see_spec_refusals(k, "IngressClass", {}, empty={}, no_domain={"controller": "nginx"})
    default = {"annotations": {"ingressclass.kubernetes.io/is-default-class": "true"}}
    with temporary(k, "IngressClass", default, spec={"controller": "example.com/a"}) as classes:
        k.see("chosen", k.until("the default", chosen))
        see_changes(k, classes, k.ns, controller={"spec": {"controller": "example.com/b"}})
    k.until("no default", lambda: not chosen())


def case_network_policy(k):
    def peer(**fields):
        return {"ingress": [{"from": [fields]}]}

    k.see("defaults", content(Resource(k, "NetworkPolicy").dry_create("a", spec={"egress": [{"ports": HTTP}]})))
    see_spec_refusals(k, "NetworkPolicy", {}, nobody=peer(), no_prefix=peer(ipBlock={"cidr": "10.0.0.0"}),
                      hole=peer(ipBlock={"cidr": "10.0.0.0/8", "except": ["11.0.0.0/16"]}),
                      both=peer(ipBlock={"cidr": "10.0.0.0/8"}, podSelector={}),
                      backwards={"ingress": [{"ports": [{"port": 80, "endPort": 79}]}]}, type={"policyTypes": ["In"]})
