//! A provider's public keys, and checking a JWT with them. `jsonwebtoken` does all but the arithmetic, which is ring's.

use jsonwebtoken::crypto::{CryptoProvider, JwtVerifier, KeyUtils};
use jsonwebtoken::errors::{ErrorKind, Result};
use jsonwebtoken::jwk::{Jwk, KeyOperations, PublicKeyUse};
use jsonwebtoken::signature::{Error as BadSignature, Verifier};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, DecodingKeyKind, Header, Validation};
use ring::signature::{self as ring_signature, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm};
use serde_json::Value;

/// It signs nothing, and knows no algorithm with a shared secret.
static RING: CryptoProvider = CryptoProvider {
    signer_factory: |_, _| Err(ErrorKind::UnsupportedAlgorithm.into()),
    verifier_factory: |algorithm, key| Ok(Box::new(RingVerifier(*algorithm, key.clone()))),
    key_utils: KeyUtils::new_unimplemented(),
};

#[derive(Default)]
pub(super) struct Keys(Vec<Key>);

struct Key {
    id: Option<String>,
    /// The only one that it is for, if the provider says.
    algorithm: Option<Algorithm>,
    public: DecodingKey,
}

impl Keys {
    /// A set may also hold keys for encryption, and kinds that are not known here.
    pub fn usable_among(published: Vec<Value>) -> Self {
        RING.install_default().ok();
        Self(published.into_iter().filter_map(|key| Key::new(serde_json::from_value(key).ok()?)).collect())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The token's claims, or what is wrong with it. `None` if its key is not among these.
    pub fn check(&self, token: &str, header: &Header, rules: &Validation) -> Option<Result<Value>> {
        let named = self.0.iter().filter(|key| header.kid.is_none() || key.id == header.kid);
        let mut outcome = None;
        for key in named {
            let fits = key.public.family() == header.alg.family() && key.algorithm.is_none_or(|own| own == header.alg);
            match fits.then(|| jsonwebtoken::decode(token, &key.public, rules)) {
                Some(Ok(checked)) => return Some(Ok(checked.claims)),
                Some(Err(error)) if *error.kind() != ErrorKind::InvalidSignature => return Some(Err(error)),
                // A token that names no key may be from a newer one.
                _ => outcome = header.kid.as_ref().map(|_| Err(ErrorKind::InvalidSignature.into())),
            }
        }
        outcome
    }
}

impl Key {
    fn new(jwk: Jwk) -> Option<Self> {
        let public = DecodingKey::from_jwk(&jwk).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
        let about = jwk.common;
        let algorithm = about.key_algorithm.map(Algorithm::try_from).transpose().ok()?;
        let is_for_signatures = about.public_key_use.is_none_or(|purpose| purpose == PublicKeyUse::Signature)
            && about.key_operations.is_none_or(|operations| operations.contains(&KeyOperations::Verify));
        is_for_signatures.then_some(Self { id: about.key_id, algorithm, public })
    }
}

struct RingVerifier(Algorithm, DecodingKey);

impl JwtVerifier for RingVerifier {
    fn algorithm(&self) -> Algorithm {
        self.0
    }
}

impl Verifier<Vec<u8>> for RingVerifier {
    fn verify(&self, message: &[u8], signature: &Vec<u8>) -> std::result::Result<(), BadSignature> {
        let outcome = match self.1.kind() {
            DecodingKeyKind::RsaModulusExponent { n, e } => {
                let parameters = match self.0 {
                    Algorithm::RS256 => &ring_signature::RSA_PKCS1_2048_8192_SHA256,
                    Algorithm::RS384 => &ring_signature::RSA_PKCS1_2048_8192_SHA384,
                    Algorithm::RS512 => &ring_signature::RSA_PKCS1_2048_8192_SHA512,
                    Algorithm::PS256 => &ring_signature::RSA_PSS_2048_8192_SHA256,
                    Algorithm::PS384 => &ring_signature::RSA_PSS_2048_8192_SHA384,
                    Algorithm::PS512 => &ring_signature::RSA_PSS_2048_8192_SHA512,
                    _ => return Err(BadSignature::new()),
                };
                // Some providers put a zero byte before the modulus, which ring refuses.
                RsaPublicKeyComponents { n: n.strip_prefix(&[0]).unwrap_or(n), e: &e[..] }
                    .verify(parameters, message, signature)
            }
            DecodingKeyKind::SecretOrDer(point) => {
                let curve: &'static dyn VerificationAlgorithm = match self.0 {
                    Algorithm::ES256 => &ring_signature::ECDSA_P256_SHA256_FIXED,
                    Algorithm::ES384 => &ring_signature::ECDSA_P384_SHA384_FIXED,
                    Algorithm::EdDSA => &ring_signature::ED25519,
                    _ => return Err(BadSignature::new()),
                };
                UnparsedPublicKey::new(curve, point).verify(message, signature)
            }
        };
        outcome.map_err(|_| BadSignature::new())
    }
}
