//! A program from `towtank go build`. It runs only while the cluster waits for it, on the cluster's clock.

use std::collections::BTreeMap;
use std::io::{self, BufReader, ErrorKind, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::pin::Pin;
use std::process::Command;
use std::sync::LazyLock;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_channel::oneshot;
use hyper::Request;
use rcgen::{CertificateParams, KeyPair};
use rustix::process::Signal;
use towtank::internal::{Answered, Child, Connection, Launch, News, WatchBody};
use towtank_apiserver::{Answer, CallOut, Time, format_duration};

use super::frames::{Frame, Outbox};
use super::pod::{self, Secrets};
use super::process::Process;

/// The names of the API server. The first is the one that the program is given.
const HOSTS: [&str; 3] = ["kubernetes.default.svc", "kubernetes.default.svc.cluster.local", "kubernetes.default"];
const DELVE_ADDRESS: &str = "127.0.0.1:2345";
/// How long a program gets to write its stacks or its counters, once it has been told to end.
const TIME_TO_END: Duration = Duration::from_secs(5);
/// Of the stacks of a program that hangs. That of the goroutine which is at fault comes first.
const STACK_LINES: usize = 24;

/// They guard nothing, as no connection leaves the program. So they are always the same, and a run repeats.
static SECRETS: LazyLock<Secrets> = LazyLock::new(|| {
    const ED25519_IN_PKCS8: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
    let key = KeyPair::try_from([ED25519_IN_PKCS8, &[0; 32]].concat()).expect("any 32 bytes are such a key");
    let certificate = CertificateParams::default().self_signed(&key).expect("the defaults can be signed").pem();
    Secrets { authority: certificate.clone(), token: "lockstep".into(), certificate, key: key.serialize_pem() }
});

pub(super) struct Terms<'a> {
    pub(super) busy_limit: Duration,
    /// Where a build with `-cover` writes them.
    pub(super) counters: Option<&'a Path>,
    pub(super) is_debugged: bool,
}

pub(super) struct Lockstep {
    process: Process,
    link: BufReader<UnixStream>,
    busy_limit: Duration,
    has_counters: bool,
    connection: Connection,
    exchanges: BTreeMap<u64, Exchange>,
    calls: BTreeMap<u64, oneshot::Sender<Answer>>,
    last_call: u64,
    outbox: Outbox,
    /// By its own clock, which is ahead of the cluster's if another guest had something to say sooner.
    now: Time,
    next_timer: Option<Time>,
    /// What it has sent, until the cluster's clock has come up to its own. An empty list stands for other news.
    held: Option<Vec<Frame>>,
    news: Vec<News>,
    has_ended: bool,
}

enum Exchange {
    /// It comes to nothing if the request is refused.
    Waiting(Pin<Box<dyn Future<Output = Option<Answered>>>>),
    Watching(Box<WatchBody>),
}

impl Lockstep {
    pub(super) fn start(program: &Path, launch: Launch, terms: &Terms) -> io::Result<Lockstep> {
        let mut process = Process::prepare()?;
        let (link, far_end) = UnixStream::pair()?;
        let mut command = if terms.is_debugged { under_delve(program, &launch) } else { Command::new(program) };
        pod::furnish(process.folder(), &format!("https://{}", HOSTS[0]), &SECRETS, &launch, &mut command)?;
        command.args(&launch.command.words[1..]).stdin(OwnedFd::from(far_end));
        command.env("KUBERNETES_SERVICE_HOST", HOSTS[0]).env("KUBERNETES_SERVICE_PORT", "443");
        // The link collects garbage at points that repeat. The limit is for a program that never gets to one.
        command.env("GOMAXPROCS", "1").env("GOGC", "off").env("GOMEMLIMIT", "2GiB");
        command.env("TOWTANK_ACCOUNT_FOLDER", process.folder().join(pod::ACCOUNT_FOLDER));
        command.env("TOWTANK_START_MICROS", launch.now.unix_micros().to_string());
        command.env("TOWTANK_RUN_SEED", launch.seed.to_string()).envs(terms.counters.map(|it| ("GOCOVERDIR", it)));
        process.start(command, !terms.is_debugged)?;
        let limit = (!terms.is_debugged).then_some(terms.busy_limit);
        link.set_read_timeout(limit).and(link.set_write_timeout(limit))?;
        Ok(Lockstep {
            process,
            link: BufReader::new(link),
            busy_limit: terms.busy_limit,
            has_counters: terms.counters.is_some(),
            connection: launch.connection,
            exchanges: BTreeMap::new(),
            calls: BTreeMap::new(),
            last_call: 0,
            outbox: Outbox::default(),
            now: launch.now,
            next_timer: Some(launch.now),
            held: None,
            news: Vec::new(),
            has_ended: false,
        })
    }

    fn has_timer_by(&self, time: Time) -> bool {
        self.next_timer.is_some_and(|timer| timer <= time)
    }

    fn take_turn(&mut self, now: Time, limit: Time) {
        self.now = self.now.max(now);
        self.outbox.turn(self.now, limit.max(self.now));
        let Err(error) = self.converse() else { return };
        let news = match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => self.end_hung(),
            ErrorKind::InvalidData => vec![News::Unusable("it has sent what is no frame of lockstep".into())],
            _ => self.process.last_news(),
        };
        self.news.extend(news);
        self.held = Some(Vec::new());
        self.has_ended = true;
    }

    fn converse(&mut self) -> io::Result<()> {
        self.link.get_ref().write_all(&std::mem::take(&mut self.outbox.0))?;
        loop {
            match Frame::read(&mut self.link)? {
                Frame::Idle { now, next_timer, has_output } => {
                    self.now = now;
                    self.next_timer = next_timer;
                    if has_output {
                        self.news.extend(self.process.take_output());
                        self.held.get_or_insert_default();
                    }
                    return Ok(());
                }
                frame => self.held.get_or_insert_default().push(frame),
            }
        }
    }

    /// Go answers SIGQUIT with the stacks of its goroutines.
    fn end_hung(&mut self) -> Vec<News> {
        let mut news = self.process.take_output();
        self.process.signal(Signal::QUIT);
        self.await_end();
        news.extend(self.process.last_news().into_iter().filter(|it| matches!(it, News::Output(_))).take(STACK_LINES));
        let limit = format_duration(self.busy_limit);
        news.push(News::Broke(format!(
            "has not come to rest in {limit}: a goroutine spins, or waits in a system call"
        )));
        news
    }

    fn await_end(&mut self) {
        _ = self.link.get_ref().set_read_timeout(Some(TIME_TO_END));
        _ = io::copy(&mut self.link, &mut io::sink());
    }

    fn heed(&mut self, frame: Frame) {
        match frame {
            Frame::Request(id, Some(request)) => {
                self.exchanges.insert(id, Exchange::Waiting(Box::pin(answer(self.connection.clone(), *request))));
            }
            Frame::Request(id, None) => self.outbox.failure(id),
            Frame::End(id) => drop(self.exchanges.remove(&id)),
            Frame::Answer(id, answer) => drop(self.calls.remove(&id).map(|caller| caller.send(answer))),
            Frame::Refused(what) => self.news.push(News::Refused(what)),
            Frame::Idle { .. } => {}
        }
    }
}

fn under_delve(program: &Path, launch: &Launch) -> Command {
    anstream::eprintln!("{} waits for `dlv connect {DELVE_ADDRESS}`", launch.process);
    let mut delve = Command::new("dlv");
    delve.args(["exec", "--headless", "--listen", DELVE_ADDRESS]).arg(program).arg("--");
    delve
}

async fn answer(connection: Connection, request: Request<Vec<u8>>) -> Option<Answered> {
    if request.uri().host().is_some_and(|host| HOSTS.contains(&host)) {
        connection.answer(&request).await.ok()
    } else {
        Some((connection.fetch(&request).await.ok()??, None))
    }
}

impl Exchange {
    /// Puts what is ready into the outbox, and says whether more is to come. The cluster runs a guest whenever it has
    /// sent it something, so nothing need be woken.
    fn goes_on(&mut self, id: u64, outbox: &mut Outbox) -> bool {
        let context = &mut Context::from_waker(Waker::noop());
        loop {
            match self {
                Exchange::Waiting(answer) => match answer.as_mut().poll(context) {
                    Poll::Pending => return true,
                    Poll::Ready(None) => break outbox.failure(id),
                    Poll::Ready(Some((response, None))) => break outbox.response(id, &response, false),
                    Poll::Ready(Some((response, Some(events)))) => {
                        outbox.response(id, &response, true);
                        *self = Exchange::Watching(Box::new(events));
                    }
                },
                Exchange::Watching(events) => match events.poll_chunk(context) {
                    Poll::Pending => return true,
                    Poll::Ready(None) => break outbox.end(id),
                    Poll::Ready(Some(chunk)) => outbox.data(id, &chunk),
                },
            }
        }
        false
    }
}

impl Child for Lockstep {
    fn run(&mut self, now: Time) {
        loop {
            let due = self.held.take_if(|_| self.now <= now);
            due.into_iter().flatten().for_each(|frame| self.heed(frame));
            self.exchanges.retain(|id, exchange| exchange.goes_on(*id, &mut self.outbox));
            if self.has_ended || self.outbox.0.is_empty() && !self.has_timer_by(now) {
                return;
            }
            self.take_turn(now, now);
        }
    }

    fn run_ahead(&mut self, now: Time, limit: Time) -> Option<Time> {
        if self.held.is_none() && !self.has_ended && self.has_timer_by(limit) {
            self.take_turn(now, limit);
        }
        (self.held.is_some() && self.now <= limit).then_some(self.now)
    }

    fn call(&mut self, call_out: CallOut, port: u16, answer_to: oneshot::Sender<Answer>) {
        self.last_call += 1;
        self.calls.insert(self.last_call, answer_to);
        self.outbox.call(self.last_call, port, &call_out);
    }

    fn take_news(&mut self) -> Vec<News> {
        std::mem::take(&mut self.news)
    }
}

impl Drop for Lockstep {
    /// At the end of its link a program writes its counters, and runs nothing else.
    fn drop(&mut self) {
        if self.has_counters && self.link.get_ref().shutdown(Shutdown::Write).is_ok() {
            self.await_end();
        }
    }
}
