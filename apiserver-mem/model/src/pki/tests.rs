use x509_parser::pem::parse_x509_pem;

use super::*;

#[test]
fn an_issued_certificate_has_its_terms_and_the_signature_of_its_authority() {
    let authority = Authority::of_runs().unwrap();
    let names = vec![AltName::Dns("web.shop.svc".into()), AltName::Ip(vec![10, 0, 0, 1])];
    let public_key = key_from([7; 32]).unwrap().public;
    let applicant = Applicant { common_name: "web".into(), names, public_key, ..Applicant::default() };
    // The second is beyond the years that have two digits.
    for not_after in [1_800_000_000, 2_600_000_000].map(Time::from_unix_seconds) {
        let usages = &["signing", "key encipherment", "server auth"];
        let issue =
            || authority.issue(&applicant, &Terms { serial: 5, not_before: Time::default(), not_after, usages });
        let text = issue().unwrap();
        assert_eq!((issue(), expiry_of(text.as_bytes())), (Ok(text.clone()), Ok(not_after)));

        let [own, root] = [&text, authority.certificate()].map(|it| parse_x509_pem(it.as_bytes()).unwrap().1);
        let [own, root] = [&own, &root].map(|it| it.parse_x509().unwrap());
        own.verify_signature(Some(root.public_key())).unwrap();
        assert!(root.is_ca() && !own.is_ca());
        assert_eq!((own.subject().to_string(), own.issuer()), ("CN=web".into(), root.subject()));
        assert_eq!(own.key_usage().unwrap().unwrap().value.to_string(), "Digital Signature, Key Encipherment");
        assert!(own.extended_key_usage().unwrap().is_some_and(|it| it.value.server_auth && !it.value.client_auth));
        assert_eq!(own.subject_alternative_name().unwrap().unwrap().value.general_names.len(), 2);
    }
}

#[test]
fn what_only_looks_like_pem_is_refused() {
    let block = |label| format!("-----BEGIN {label}-----\nAAAA\n-----END {label}-----\n");
    for text in [block("CERTIFICATE"), block("CERTIFICATE REQUEST"), String::new()] {
        assert!(matches!(read_request(text.as_bytes()), Err(Failure::Invalid(_))), "{text}");
        assert!(matches!(expiry_of(text.as_bytes()), Err(Failure::Invalid(_))), "{text}");
    }
}
