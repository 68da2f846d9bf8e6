"""kubectl's tables and generators, for each kind that has them."""

from _api import (Resource, backend, claim, columns, content, job, kubectl, ok, output, pick, table, template,
                  temporary, workload)


def see_tables(k, **kinds):
    for kind, fields in kinds.items():
        objects = Resource(k, kind)
        objects.create(kind.lower(), **fields)
        k.see(kind, table(objects, kind.lower()))


def case_workload_tables(k):
    nowhere = pick(workload(template=template(nodeSelector={"no": "node"})), "selector", "template")
    see_tables(k, DaemonSet={"spec": nowhere}, StatefulSet={"spec": workload()},
               Job={"spec": job(parallelism=3, manualSelector=True, selector=nowhere["selector"])},
               ReplicationController={"spec": {"replicas": 0, "template": template()}},
               PodTemplate={"template": template()}, ControllerRevision={"data": {}, "revision": 2},
               PodDisruptionBudget={"spec": {"maxUnavailable": "10%"}},
               HorizontalPodAutoscaler={"spec": {
                   "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"}, "maxReplicas": 3}})


def case_network_tables(k):
    addresses = [f"192.0.2.{last}" for last in range(1, 6)]
    see_tables(k, Service={"spec": {"type": "ExternalName", "externalName": "example.com"}},
               Endpoints={"subsets": [{"addresses": [{"ip": ip} for ip in addresses], "ports": [{"port": 80}]}]},
               EndpointSlice={"addressType": "IPv4", "endpoints": [{"addresses": [ip]} for ip in addresses]},
               Ingress={"spec": backend() | {"rules": [{"host": "a.example.com"}], "tls": [{}]}},
               NetworkPolicy={"spec": {"podSelector": {"matchExpressions": [{"key": "a", "operator": "Exists"}]}}})


def case_other_tables(k):
    see_tables(k, PersistentVolumeClaim={"spec": claim(storageClassName="none")}, ServiceAccount={}, Role={},
               LimitRange={}, Lease={"spec": {"holderIdentity": "me"}},
               RoleBinding={"roleRef": {"kind": "ClusterRole", "name": "view"}, "subjects": [
                   {"kind": "User", "name": "a"}, {"kind": "ServiceAccount", "name": "b", "namespace": "c"}]},
               Event={"involvedObject": {"kind": "Pod", "name": "a", "namespace": k.ns}, "reason": "R", "message": "m",
                      "source": {"component": "c", "host": "h"}})
    for kind, fields in {"PriorityClass": {"value": 5}, "StorageClass": {"provisioner": "example.com/none"},
                         "IngressClass": {"spec": {"controller": "example.com/none"}}}.items():
        with temporary(k, kind, **fields) as objects:
            k.see(kind, table(objects, k.ns))
    k.see("Node", columns(output(k, "get node node-0 -o wide"))[0])


def case_generators(k):
    for kind, line in {
            "CronJob": "cronjob a --image=app:1 --schedule=@yearly",
            "Ingress": "ingress a --rule=a.example.com/*=web:80",
            "Role": "role a --verb=get --resource=pods", "RoleBinding": "rolebinding a --role=a --user=me",
            "Service": "service externalname a --external-name=example.com", "ServiceAccount": "serviceaccount a",
            "Secret": "secret docker-registry a --docker-username=a --docker-password=b"}.items():
        k.see(kind, [output(k, f"create {line}"), content(Resource(k, kind).get("a"))])


def case_expose_and_autoscale(k):
    Resource(k, "Deployment").create("a", spec=workload())
    k.see("expose", output(k, "expose deployment a --port=80 --target-port=8080"))
    k.see("service", pick(ok(Resource(k, "Service").get("a"))["spec"], "ports", "selector", "type"))
    k.see("autoscale", output(k, "autoscale deployment a --max=3"))
    k.see("autoscaler", ok(Resource(k, "HorizontalPodAutoscaler").get("a"))["spec"])


def case_refusals_as_printed(k):
    for what, line in {"replicas": "create deployment a --image=app:1 --replicas=-1",
                       "schedule": "create cronjob a --image=app:1 --schedule=never",
                       "port": "create service nodeport a --tcp=80 --node-port=80"}.items():
        done = kubectl(k, line)
        k.see(what, [done.returncode, done.stderr])
