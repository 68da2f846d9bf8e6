//! A call to a webhook that the program serves.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};

use futures_channel::oneshot;
use towtank_apiserver::{Answer, CallOut, Destination};

use super::socket::Socket;
use super::tls::Tls;
use super::wire;

pub(super) struct WebhookCall {
    pub(super) socket: Socket,
    answer_to: Option<oneshot::Sender<Answer>>,
}

impl WebhookCall {
    /// There is none if it has failed at once.
    pub(super) fn begin(listener: &str, call_out: &CallOut, answer_to: oneshot::Sender<Answer>) -> Option<WebhookCall> {
        let connect = || -> io::Result<Socket> {
            let stream = UnixStream::connect_addr(&SocketAddr::from_abstract_name(listener)?)?;
            let Destination { host, is_plain, .. } = &call_out.destination;
            Socket::new(stream, (!is_plain).then(|| Tls::as_client(host)).transpose()?)
        };
        match connect() {
            Ok(mut socket) => {
                socket.say(&wire::review(call_out));
                Some(WebhookCall { socket, answer_to: Some(answer_to) })
            }
            Err(error) => {
                _ = answer_to.send(Err(error.kind().to_string()));
                None
            }
        }
    }

    pub(super) fn go_on(&mut self) {
        let has_ended = self.socket.has_ended;
        let answer = match self.socket.said().map(|said| wire::read_response(said, has_ended)) {
            Ok(Some(None)) if !has_ended => return,
            Ok(response) => response.flatten().ok_or_else(|| "it has sent no response".into()),
            Err(error) => Err(format!("tls: {error}")),
        };
        self.answer_to.take().map(|caller| caller.send(answer));
        self.socket.close();
    }
}
