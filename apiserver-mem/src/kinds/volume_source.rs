//! Where the data of a volume is, in a pod or in a PersistentVolume.

use std::sync::LazyLock;

use regex::Regex;

use super::check::Check;
use super::pod::volumes;
use super::{csi, forms};
use crate::{Json, names};

const ONE_SOURCE: &str = "may not specify more than 1 volume type";

/// Whose volume it is. A PersistentVolume has no namespace, so it must name that of each Secret.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holder {
    Pod,
    PersistentVolume,
}

impl Holder {
    /// Of several sources, the first here is judged and the others are blamed.
    fn sources(self) -> impl Iterator<Item = &'static str> {
        match self {
            Holder::Pod => {
                "emptyDir hostPath gitRepo gcePersistentDisk awsElasticBlockStore secret nfs iscsi glusterfs flocker \
                 persistentVolumeClaim rbd cinder cephfs quobyte downwardAPI fc flexVolume configMap azureFile \
                 vsphereVolume photonPersistentDisk portworxVolume azureDisk storageos projected scaleIO csi ephemeral"
            }
            Holder::PersistentVolume => {
                "hostPath gcePersistentDisk awsElasticBlockStore glusterfs flocker nfs rbd quobyte cephfs iscsi cinder fc \
                 flexVolume azureFile vsphereVolume photonPersistentDisk portworxVolume azureDisk scaleIO local \
                 storageos csi"
            }
        }
        .split(' ')
    }
}

/// Every field of `volume` but for `others` is a source, and there must be just one.
pub(super) fn one_source(volume: &Check, holder: Holder, others: &[&str]) {
    let sources = || volume.fields().filter(|(name, _)| !others.contains(name));
    let first = match sources().count() {
        0 | 1 => sources().next(),
        _ => sources().min_by_key(|(name, _)| holder.sources().position(|known| known == *name)),
    };
    let Some((first, settings)) = first else { return volume.missing("must specify a volume type") };
    // Kubernetes reports some by other names.
    let settings = if first == "gcePersistentDisk" { volume.holding("persistentDisk", &settings) } else { settings };
    settings.required_fields(required_of(first));
    source(first, &settings, holder);
    for (name, extra) in sources().filter(|(name, _)| *name != first) {
        match name {
            "cephfs" => volume.get("cephFS").forbidden(ONE_SOURCE),
            "downwardAPI" => volume.get("downwarAPI").forbidden(ONE_SOURCE),
            // It forgets to count this one.
            "flexVolume" if holder == Holder::PersistentVolume => {
                extra.required_fields(required_of(name));
                source(name, &extra, holder);
            }
            _ => extra.forbidden(ONE_SOURCE),
        }
    }
}

fn required_of(kind: &str) -> &'static [&'static str] {
    match kind {
        "awsElasticBlockStore" | "cinder" | "portworxVolume" => &["volumeID"],
        "azureDisk" => &["diskName", "diskURI"],
        "azureFile" => &["secretName", "shareName"],
        "cephfs" => &["monitors"],
        "flexVolume" => &["driver"],
        "gcePersistentDisk" => &["pdName"],
        "gitRepo" => &["repository"],
        "glusterfs" => &["endpoints", "path"],
        "hostPath" | "local" => &["path"],
        "iscsi" => &["targetPortal", "iqn"],
        "nfs" => &["server", "path"],
        "persistentVolumeClaim" => &["claimName"],
        "photonPersistentDisk" => &["pdID"],
        "quobyte" => &["registry", "volume"],
        "rbd" => &["monitors", "image"],
        "scaleIO" => &["gateway", "system", "volumeName"],
        "storageos" => &["volumeName"],
        "vsphereVolume" => &["volumePath"],
        _ => &[],
    }
}

fn source(kind: &str, source: &Check, holder: Holder) {
    let secret = || {
        let fields = if holder == Holder::Pod { &["name"][..] } else { &["name", "namespace"] };
        source.get("secretRef").present().inspect(|it| it.required_fields(fields));
    };
    match kind {
        "awsElasticBlockStore" | "gcePersistentDisk" => {
            let partition = source.get("partition");
            partition.invalid_if(partition.is_outside(0..=255), "must be between 1 and 255, inclusive");
        }
        "azureDisk" => azure_disk(source),
        "azureFile" => _ = source.get("secretNamespace").present().map(|it| it.required()),
        "cinder" => secret(),
        "csi" => csi_source(source, holder),
        "fc" => fibre_channel(source),
        "flexVolume" => source.get("options").entries().for_each(|(key, option)| {
            let domain = format!(".{}", key.split('/').next().unwrap_or_default().to_lowercase());
            let is_reserved = domain.ends_with(".kubernetes.io") || domain.ends_with(".k8s.io");
            option.showing(&key.into()).invalid_if(is_reserved, "kubernetes.io and k8s.io namespaces are reserved");
        }),
        "flocker" => {
            source.missing_if(source.is_zero(), "one of datasetName and datasetUUID is required");
            let why = "datasetName and datasetUUID can not be specified simultaneously";
            source.showing(&"resource".into()).invalid_if(source.map().len() > 1, why);
            source.get("datasetName").invalid_if(source["datasetName"].str().contains('/'), "must not contain '/'");
        }
        "gitRepo" => source.get("directory").follows(forms::descending_path),
        "glusterfs" => source.get("endpointsNamespace").follows(names::dns_label),
        "hostPath" | "local" if !source["path"].is_zero() => {
            source.get("path").follows(forms::no_backsteps);
            let types =
                ["", "BlockDevice", "CharDevice", "Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket"];
            source.get("type").one_of(&types);
        }
        "iscsi" => iscsi(source, holder),
        "nfs" => source.get("path").invalid_if(!source["path"].str().starts_with('/'), "must be an absolute path"),
        "quobyte" if !source["registry"].is_zero() => quobyte(source),
        "storageos" => {
            ["volumeName", "volumeNamespace"].iter().for_each(|it| source.get(it).follows(names::dns_label));
            secret();
        }
        _ => volumes::own_source(kind, source),
    }
}

fn azure_disk(disk: &Check) {
    disk.get("cachingMode").one_of(&["None", "ReadOnly", "ReadWrite"]);
    disk.get("kind").one_of(&["Dedicated", "Managed", "Shared"]);
    let (start, form) = match disk["kind"].str() {
        "Managed" => (
            "/subscriptions/",
            "/subscriptions/{sub-id}/resourcegroups/{group-name}/providers/microsoft.compute/disks/{disk-id}",
        ),
        _ => ("https://", "https://{account-name}.blob.core.windows.net/{container-name}/{disk-name}.vhd"),
    };
    if !disk["diskURI"].str().starts_with(start) {
        disk.get("diskURI").unsupported(&[form]);
    }
}

fn csi_source(source: &Check, holder: Holder) {
    csi::driver_name(&source.get("driver"));
    if holder == Holder::Pod {
        if let Some(secret) = source.get("nodePublishSecretRef").present().filter(|it| it.get("name").required()) {
            source.holding("name", &secret["name"]).follows(names::dns_subdomain);
        }
        return;
    }
    source.get("volumeHandle").required();
    // Kubernetes does not look at the Secret for staging.
    for (_, secret) in source.fields().filter(|(name, _)| name.ends_with("SecretRef") && *name != "nodeStageSecretRef")
    {
        secret.get("name").required_name(names::dns_subdomain);
        secret.get("namespace").required_name(names::dns_label);
    }
}

/// A disk is named by its targets and its number there, or by identifiers of its own.
fn fibre_channel(disk: &Check) {
    let (targets, number) = (disk.get("targetWWNs"), disk.get("lun"));
    if targets.is_null() {
        return targets.missing_if(disk["wwids"].is_null(), "must specify either targetWWNs or wwids, but not both");
    }
    targets.invalid_if(disk["wwids"].is_set(), "targetWWNs and wwids can not be specified simultaneously");
    number.missing_if(number.is_null(), "lun is required if targetWWNs is specified");
    number.within(0..=255);
}

fn iscsi(disk: &Check, holder: Holder) {
    if !disk["iqn"].is_zero() {
        disk.get("iqn").follows(iscsi_name);
    }
    disk.holding("initiatorname", &disk["initiatorName"]).follows(iscsi_name);
    disk.get("lun").within(0..=255);
    let secret = disk.get("secretRef");
    secret
        .missing_if(secret.is_null() && (disk["chapAuthDiscovery"].is_true() || disk["chapAuthSession"].is_true()), "");
    if secret.is_set() && holder == Holder::PersistentVolume {
        secret.get("name").required();
    }
}

/// One of the three forms that RFC 3720 and RFC 3980 give.
fn iscsi_name(name: &str) -> Option<&'static str> {
    static FORMS: LazyLock<Regex> = LazyLock::new(|| {
        let forms =
            r"^(iqn\.[0-9]{4}-[0-9]{2}\.[-.[:alnum:]]+:[^[:space:],;*&$|]+|eui.[[:alnum:]]{16}|naa.[[:alnum:]]{32})$";
        Regex::new(forms).expect("the pattern is fixed")
    });
    let has_form = ["iqn", "eui", "naa"].iter().any(|form| name.starts_with(form));
    names::unless(has_form, "must be valid format starting with iqn, eui, or naa")
        .or(names::unless(FORMS.is_match(name), "must be valid format"))
}

fn quobyte(source: &Check) {
    if source["tenant"].str().len() > 64 {
        return source.get("tenant").missing("must be a UUID and may not exceed a length of 64 characters");
    }
    let registry: &Json = &source["registry"];
    let has_port =
        |address: &str| address.rsplit_once(':').is_some_and(|(host, _)| !host.contains(':') || host.ends_with(']'));
    let why = "must be a host:port pair or multiple pairs separated by commas";
    source.get("registry").invalid_if(!registry.str().split(',').all(has_port), why);
}
