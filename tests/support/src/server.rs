//! Servers on loopback, for the faults that a real apiserver cannot be asked for.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    DigitallySignedStruct, DistinguishedName, Error, RootCertStore, ServerConfig, ServerConnection,
    SignatureScheme, Stream,
};

use crate::{Authority, Pair};

/// A server that runs until the test process ends.
pub struct Server {
    /// Where it listens.
    pub address: SocketAddr,
    /// Its scheme and address.
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

/// What a client sent.
#[derive(Debug, Clone)]
pub struct Request {
    /// The request line and headers.
    pub head: String,
    /// The client's certificate, as DER.
    pub certificate: Option<Vec<u8>>,
}

/// Which client certificates a TLS server accepts.
pub enum Clients<'a> {
    /// Any or none, as the apiserver does at this layer.
    Any,
    /// Only this CA's, as etcd does; over TLS 1.2 if that is true.
    Of(&'a Authority, bool),
    /// It asks for none, as a balancer does.
    NotAsked,
}

impl Server {
    /// Hands each connection to `serve`, and claims to speak `scheme`.
    pub fn raw(scheme: &str, serve: impl Fn(TcpStream) + Send + Sync + 'static) -> Self {
        Self::raw_on(loopback(), scheme, serve)
    }

    fn raw_on(
        listener: TcpListener,
        scheme: &str,
        serve: impl Fn(TcpStream) + Send + Sync + 'static,
    ) -> Self {
        let (address, serve) = (listener.local_addr().unwrap(), Arc::new(serve));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let serve = serve.clone();
                thread::spawn(move || serve(stream));
            }
        });
        Self {
            address,
            url: format!("{scheme}://{address}"),
            requests: Arc::default(),
        }
    }

    /// Answers over plain HTTP.
    pub fn http(answer: impl Fn(&Request, &mut dyn Write) + Send + Sync + 'static) -> Self {
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let log = requests.clone();
        let server = Self::raw("http", move |mut stream| {
            let Ok(head) = head(&mut stream) else { return };
            let certificate = None;
            let request = Request { head, certificate };
            log.lock().unwrap().push(request.clone());
            answer(&request, &mut stream);
        });
        Self { requests, ..server }
    }

    /// Answers over TLS with this certificate.
    pub fn https(
        pair: &Pair,
        clients: Clients<'_>,
        answer: impl Fn(&Request, &mut dyn Write) + Send + Sync + 'static,
    ) -> Self {
        Self::https_on(loopback(), pair, clients, answer)
    }

    /// Like [`Self::https`], on a socket of the caller's.
    pub fn https_on(
        listener: TcpListener,
        pair: &Pair,
        clients: Clients<'_>,
        answer: impl Fn(&Request, &mut dyn Write) + Send + Sync + 'static,
    ) -> Self {
        let (config, requests) = (config(pair, clients), Arc::<Mutex<Vec<_>>>::default());
        let log = requests.clone();
        let server = Self::raw_on(listener, "https", move |mut socket| {
            let mut session = ServerConnection::new(config.clone()).unwrap();
            let mut stream = Stream::new(&mut session, &mut socket);
            let Ok(head) = head(&mut stream) else {
                // Closing with bytes unread would reset the connection, and could lose the alert.
                return drop(io::copy(&mut socket, &mut io::sink()));
            };
            let presented = stream.conn.peer_certificates();
            let certificate = presented.map(|chain| chain[0].to_vec());
            let request = Request { head, certificate };
            log.lock().unwrap().push(request.clone());
            answer(&request, &mut stream);
        });
        Self { requests, ..server }
    }

    /// The requests so far.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

/// An answer with this status and body.
pub fn reply(status: u16, body: &str) -> impl Fn(&Request, &mut dyn Write) + use<> {
    let length = body.len();
    let text = format!("HTTP/1.1 {status} X\r\ncontent-length: {length}\r\n\r\n{body}");
    move |_, stream| drop(stream.write_all(text.as_bytes()))
}

/// Never returns, which keeps the caller's connection open and silent.
pub fn hold() -> ! {
    loop {
        thread::park();
    }
}

fn loopback() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").unwrap()
}

fn head(stream: &mut dyn Read) -> io::Result<String> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        stream.read_exact(&mut byte)?;
        head.extend(byte);
    }
    Ok(String::from_utf8_lossy(&head).into_owned())
}

fn config(pair: &Pair, clients: Clients<'_>) -> Arc<ServerConfig> {
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let der = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
    let (verifier, tls12) = match clients {
        Clients::NotAsked => (WebPkiClientVerifier::no_client_auth(), false),
        Clients::Any => (
            Arc::new(Anyone {
                provider: provider.clone(),
            }) as _,
            false,
        ),
        Clients::Of(authority, tls12) => {
            let mut roots = RootCertStore::empty();
            roots.add(der(&authority.pem())).unwrap();
            let builder =
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
            (builder.build().unwrap(), tls12)
        }
    };
    let version = if tls12 {
        &rustls::version::TLS12
    } else {
        &rustls::version::TLS13
    };
    let key = PrivateKeyDer::from_pem_slice(pair.key.as_bytes()).unwrap();
    let key = provider.key_provider.load_private_key(key).unwrap();
    let chain = CertificateDer::pem_slice_iter(pair.certificate.as_bytes());
    let key = CertifiedKey::new(chain.map(Result::unwrap).collect(), key);
    let builder = ServerConfig::builder_with_provider(provider).with_protocol_versions(&[version]);
    let builder = builder.unwrap().with_client_cert_verifier(verifier);
    Arc::new(builder.with_cert_resolver(Arc::new(SingleCertAndKey::from(key))))
}

/// Takes any certificate, X.509 v1 included, which rustls could not verify.
#[derive(Debug)]
struct Anyone {
    provider: Arc<CryptoProvider>,
}

impl ClientCertVerifier for Anyone {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let mut schemes = self
            .provider
            .signature_verification_algorithms
            .supported_schemes();
        schemes.push(SignatureScheme::ECDSA_NISTP521_SHA512);
        schemes
    }
}
