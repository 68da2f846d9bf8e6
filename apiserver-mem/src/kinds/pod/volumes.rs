//! A pod's volumes, and where its containers put them.

use super::environment;
use crate::kinds::by_name::ByName;
use crate::kinds::check::{Check, Shared, findings};
use crate::kinds::volume_source::{Holder, one_source};
use crate::kinds::{claim, forms, metadata};
use crate::{Json, Set, names};

/// The `volumes` of a pod's spec.
pub(super) fn validate(volumes: &Check) {
    volumes.unique("name");
    volumes.each().for_each(|each| volume(&each));
}

fn volume(volume: &Check) {
    one_source(volume, Holder::Pod, &["name"]);
    volume.get("name").required_name(names::dns_label);
}

/// The sources that only a pod can have.
pub(in crate::kinds) fn own_source(kind: &str, source: &Check) {
    match kind {
        "configMap" | "downwardAPI" | "secret" => {
            files(source, if kind == "secret" { "secretName" } else { "name" }, kind == "downwardAPI");
        }
        "emptyDir" => {
            let limit = source.get("sizeLimit");
            limit.forbidden_if(limit.str().starts_with('-'), "SizeLimit field must be a valid resource quantity");
        }
        "ephemeral" if source.get("volumeClaimTemplate").required() => {
            let template = source.get("volumeClaimTemplate");
            metadata::of_template(&template.get("metadata"));
            claim::validate_spec(&template.get("spec"));
        }
        "projected" => source.once(Shared::ProjectedVolume, projected),
        _ => {}
    }
}

fn file_mode(mode: &Check) {
    mode.invalid_if(mode.is_outside(0..=0o777), "must be a number between 0 and 0777 (octal), both inclusive");
}

/// Names that start with `..` are reserved for the kubelet, which swaps a volume's files through them.
fn file_path(path: &str) -> Option<&'static str> {
    forms::descending_path(path).or(path.starts_with("..").then_some("must not start with '..'"))
}

/// The keys of the object that the field `name` names, or else fields of the pod, as files.
fn files(source: &Check, name: &str, are_own_fields: bool) {
    file_mode(&source.get("defaultMode"));
    if !are_own_fields {
        source.get(name).required();
    }
    for item in source.get("items").each() {
        let place = if are_own_fields { source.showing(&item) } else { item };
        place.get("path").required_name(file_path);
        file_mode(&place.get("mode"));
        if are_own_fields {
            own_field(&place);
        } else {
            place.get("key").required();
        }
    }
}

/// A file of the downward API shows either a field of the pod or a resource of a container.
fn own_field(file: &Check) {
    match (file.get("fieldRef").present(), file.get("resourceFieldRef").present()) {
        (Some(field), resource) => {
            environment::field_reference(&field, environment::FILE_FIELDS);
            let why = "fieldRef and resourceFieldRef can not be specified simultaneously";
            resource.inspect(|_| file.invalid_value(&"resource".into(), why));
        }
        (None, Some(resource)) if resource.get("containerName").required() => {
            environment::resource_reference(&resource)
        }
        (None, Some(_)) => {}
        (None, None) => file.missing("one of fieldRef and resourceFieldRef is required"),
    }
}

/// Several sources that write into one folder, where no two may write the same file.
fn projected(volume: &Check) {
    file_mode(&volume.get("defaultMode"));
    let sources = volume.get("sources");
    for source in sources.each() {
        for (kind, settings) in source.fields() {
            if kind != "serviceAccountToken" {
                files(&settings, "name", kind == "downwardAPI");
                continue;
            }
            forms::token_lifetime(&settings.get("expirationSeconds"));
            volume.holding("path", &settings["path"]).required_name(file_path);
        }
        source.forbidden_if(source.map().len() > 1, "may not specify more than 1 volume type per source");
    }
    let mut seen = Set::default();
    for (_, settings) in sources.items().iter().flat_map(|source| source.map().iter()) {
        let paths = settings["items"].items().iter().map(|item| item["path"].str());
        for path in paths.filter(|path| !path.is_empty() && !seen.insert(*path)) {
            let shown = settings["name"].as_str().unwrap_or(path);
            volume.invalid_value(&shown.into(), "conflicting duplicate paths");
        }
    }
}

/// The volume that a mount or a device names. One with a fault of its own is as good as absent.
fn usable<'a>(place: &Check, volumes: &ByName<'a>) -> Option<&'a Json> {
    volumes.get(&place["name"]).filter(|found| !place.has_findings() || findings(found, volume).is_empty())
}

/// A container's `volumeMounts`. A volume is mounted or is a device, but not both.
pub(super) fn mounts(mounts: &Check, container: &Json, volumes: &ByName) {
    let devices = ByName::of(&container["volumeDevices"]);
    mounts.repeats(|mount| Some(&mount["mountPath"]), |mount| mount.get("mountPath").invalid("must be unique"));
    for mount in mounts.each() {
        mount.get("name").required();
        if usable(&mount, volumes).is_none() {
            mount.get("name").not_found();
        }
        mount.get("mountPath").required();
        if devices.has(&mount["name"]) {
            mount.get("name").invalid("must not already exist in volumeDevices");
        }
        mount_options(&mount, &mounts.showing(&mount), container);
    }
}

/// Kubernetes reports most of these against the list, which is what `unindexed` does.
fn mount_options(mount: &Check, unindexed: &Check, container: &Json) {
    for (name, option) in unindexed.fields() {
        match name {
            "mountPropagation" => {
                option.one_of(&["Bidirectional", "HostToContainer", "None"]);
                let lacks_right =
                    option.str() == "Bidirectional" && !container.at("securityContext.privileged").is_true();
                option.forbidden_if(
                    lacks_right,
                    "Bidirectional mount propagation is available only to privileged containers",
                );
            }
            "recursiveReadOnly" if matches!(option.str(), "Enabled" | "IfPossible") => {
                option.forbidden_if(mount["readOnly"].is_null(), "may only be specified when readOnly is true");
                let propagates = mount["mountPropagation"].as_str().is_some_and(|mode| mode != "None");
                option.forbidden_if(propagates, "may only be specified when mountPropagation is None or not specified");
            }
            "recursiveReadOnly" => option.one_of(&["Disabled", "Enabled", "IfPossible"]),
            "subPath" => option.follows(forms::descending_path),
            "subPathExpr" => {
                mount.get(name).invalid_if(mount["subPath"].is_set(), "subPathExpr and subPath are mutually exclusive");
                option.follows(forms::descending_path);
            }
            _ => {}
        }
    }
}

/// A container's `volumeDevices`. Only a claim can be a raw block device.
pub(super) fn devices(devices: &Check, volumes: &ByName) {
    for field in ["name", "devicePath"] {
        devices.repeats(|device| Some(&device[field]), |device| device.get(field).invalid("must be unique"));
    }
    for device in devices.each() {
        device.required_fields(&["name", "devicePath"]);
        match usable(&device, volumes) {
            None => device.get("name").not_found(),
            Some(volume) => device.get("name").invalid_if(
                volume["persistentVolumeClaim"].is_null() && volume["ephemeral"].is_null(),
                "can only use volume source type of PersistentVolumeClaim or Ephemeral for block mode",
            ),
        }
    }
}
