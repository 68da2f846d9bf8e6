//! The keys with which the tokens of ServiceAccounts are signed. Without the feature `jwt` there are none.

pub use self::keys::TokenKeys;

#[cfg(feature = "jwt")]
mod keys {
    use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};

    use crate::Json;

    /// A run must repeat, so its signatures draw no randomness. Nobody can reach it who would have to be kept out.
    const KEY_OF_RUNS: &[u8] = b"towtank";

    /// By default, those of a run.
    #[derive(Clone)]
    pub struct TokenKeys {
        signing: (Algorithm, EncodingKey),
        verifying: Vec<(Algorithm, DecodingKey)>,
    }

    impl Default for TokenKeys {
        fn default() -> TokenKeys {
            TokenKeys {
                signing: (Algorithm::HS256, EncodingKey::from_secret(KEY_OF_RUNS)),
                verifying: vec![(Algorithm::HS256, DecodingKey::from_secret(KEY_OF_RUNS))],
            }
        }
    }

    impl TokenKeys {
        /// Keys are RSA or P-256. Those that verify are public keys or certificates.
        pub fn from_pem(signing: &str, verifying: &[String]) -> Result<TokenKeys, jsonwebtoken::errors::Error> {
            let signing = EncodingKey::from_ec_pem(signing.as_bytes())
                .map(|key| (Algorithm::ES256, key))
                .or_else(|_| EncodingKey::from_rsa_pem(signing.as_bytes()).map(|key| (Algorithm::RS256, key)))?;
            jsonwebtoken::crypto::sign(b"", &signing.1, signing.0)?;
            let public = |pem: &String| {
                DecodingKey::from_ec_pem(pem.as_bytes())
                    .map(|key| (Algorithm::ES256, key))
                    .or_else(|_| DecodingKey::from_rsa_pem(pem.as_bytes()).map(|key| (Algorithm::RS256, key)))
            };
            Ok(TokenKeys { signing, verifying: verifying.iter().map(public).collect::<Result<_, _>>()? })
        }

        pub(crate) fn sign(&self, claims: &Json) -> crate::Result<String> {
            let (algorithm, key) = &self.signing;
            jsonwebtoken::encode(&Header::new(*algorithm), claims, key)
                .map_err(|error| crate::Status::internal_error(format!("failed to generate token: {error}")))
        }

        /// The claims of a token that one of the keys has signed. They are not judged, as that goes by the cluster's clock.
        pub(crate) fn verify(&self, token: &str) -> crate::Result<Option<Json>> {
            Ok(self.verifying.iter().find_map(|(algorithm, key)| {
                let mut validation = Validation::new(*algorithm);
                validation.required_spec_claims.clear();
                validation.validate_exp = false;
                validation.validate_aud = false;
                Some(jsonwebtoken::decode(token, key, &validation).ok()?.claims)
            }))
        }
    }
}

#[cfg(not(feature = "jwt"))]
mod keys {
    use crate::{Json, Reason, Result, Status};

    #[derive(Clone, Default)]
    pub struct TokenKeys(());

    fn unavailable() -> Status {
        Status::new(Reason::MethodNotAllowed, "tokens are signed and verified only with towtank's feature `jwt`")
    }

    impl TokenKeys {
        pub(crate) fn sign(&self, _: &Json) -> Result<String> {
            Err(unavailable())
        }

        pub(crate) fn verify(&self, _: &str) -> Result<Option<Json>> {
            Err(unavailable())
        }
    }
}
