//! A program from `towtank go build`. It runs only while the cluster waits for it, on the cluster's clock.

use std::collections::BTreeMap;
use std::io::{self, BufReader, ErrorKind, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use futures_channel::oneshot;
use towtank::internal::{
    ACCOUNT_FOLDER, Child, Connection, Exchange, GO_PANIC, Launch, News, OsProcess, Piece, SERVER_NAMES, Secrets,
    Signal, furnish,
};
use towtank_apiserver::{Answer, CallOut, Time, format_duration};

use super::frames::{Frame, Outbox};

const DELVE_ADDRESS: &str = "127.0.0.1:2345";
/// How long a program gets to write its stacks or its counters, once it has been told to end.
const TIME_TO_END: Duration = Duration::from_secs(5);
/// Of the stacks of a program that hangs. That of the goroutine which is at fault comes first.
const STACK_LINES: usize = 24;

pub(super) struct Terms<'a> {
    pub(super) busy_limit: Duration,
    /// Where a build with `-cover` writes them.
    pub(super) counters: Option<&'a Path>,
    pub(super) is_debugged: bool,
}

pub(super) struct Lockstep {
    process: OsProcess,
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

impl Lockstep {
    pub(super) fn start(program: &Path, launch: Launch, terms: &Terms) -> io::Result<Lockstep> {
        let mut process = OsProcess::prepare()?;
        let (link, far_end) = UnixStream::pair()?;
        let mut command = if terms.is_debugged { under_delve(program) } else { Command::new(program) };
        furnish(process.folder(), &format!("https://{}", SERVER_NAMES[0]), Secrets::fixed(), &launch, &mut command)?;
        command.args(&launch.command.words[1..]).stdin(OwnedFd::from(far_end));
        command.env("KUBERNETES_SERVICE_HOST", SERVER_NAMES[0]).env("KUBERNETES_SERVICE_PORT", "443");
        // The link collects garbage at points that repeat. The limit is for a program that never gets to one.
        command.env("GOMAXPROCS", "1").env("GOGC", "off").env("GOMEMLIMIT", "2GiB");
        command.env("TOWTANK_ACCOUNT_FOLDER", process.folder().join(ACCOUNT_FOLDER));
        command.env("TOWTANK_START_MICROS", launch.now.unix_micros().to_string());
        command.env("TOWTANK_RUN_SEED", launch.seed.to_string()).envs(terms.counters.map(|it| ("GOCOVERDIR", it)));
        process.start(command, !terms.is_debugged)?;
        if terms.is_debugged {
            anstream::eprintln!("{} waits for `dlv connect {DELVE_ADDRESS}`", launch.process);
        }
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
            _ => self.process.last_news(&[GO_PANIC]),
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
        self.process.signal(Signal::Quit);
        self.await_end();
        news.extend(
            self.process
                .last_news(&[GO_PANIC])
                .into_iter()
                .filter(|it| matches!(it, News::Output(_)))
                .take(STACK_LINES),
        );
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
                self.exchanges.insert(id, Exchange::begin(self.connection.clone(), *request));
            }
            Frame::Request(id, None) => self.outbox.failure(id),
            Frame::End(id) => drop(self.exchanges.remove(&id)),
            Frame::Answer(id, answer) => drop(self.calls.remove(&id).map(|caller| caller.send(answer))),
            Frame::Refused(what) => self.news.push(News::Refused(what)),
            Frame::Idle { .. } => {}
        }
    }
}

fn under_delve(program: &Path) -> Command {
    let mut delve = Command::new("dlv");
    delve.args(["exec", "--headless", "--listen", DELVE_ADDRESS]).arg(program).arg("--");
    delve
}

/// Puts what is ready into the outbox, and says whether more is to come.
fn goes_on(exchange: &mut Exchange, id: u64, outbox: &mut Outbox) -> bool {
    while let Some(piece) = exchange.next_piece() {
        match piece {
            Piece::Failure => outbox.failure(id),
            Piece::Response(response, goes_on) => outbox.response(id, &response, goes_on),
            Piece::Data(chunk) => outbox.data(id, &chunk),
            Piece::End => outbox.end(id),
        }
    }
    !exchange.is_over()
}

impl Child for Lockstep {
    fn run(&mut self, now: Time) {
        loop {
            let due = self.held.take_if(|_| self.now <= now);
            due.into_iter().flatten().for_each(|frame| self.heed(frame));
            self.exchanges.retain(|id, exchange| goes_on(exchange, *id, &mut self.outbox));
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
