//! What every actor shares, on top of ractor: an address that outlives a crash, and a parent that
//! restarts it.
//!
//! Mail waits in the [`Address`], and ractor only rings for it, so a crash costs the one message
//! being handled. A crashing parent lets go of its children first, and its successor takes them back.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use ractor::{ActorProcessingErr, ActorRef, SupervisionEvent};
use tokio::sync::oneshot;
use troupe_proto::error::Doing;
use troupe_proto::server::ActorNode;
use troupe_proto::{ErrorKind, Result};

/// An actor that crashes more often than this sits out `PAUSE` before each further restart.
const BUDGET: usize = 10;
const BUDGET_WINDOW: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_secs(5);

pub trait Actor: Sized + Send + 'static {
    type Msg: Send + 'static;
    /// What each incarnation starts from. State that must survive a crash is stored, or reached from here.
    type Seed: Clone + Send + Sync + 'static;

    fn start(
        seed: Self::Seed,
        me: &Address<Self::Msg>,
    ) -> impl Future<Output = Result<Self>> + Send;
    fn handle(&mut self, msg: Self::Msg) -> impl Future<Output = ()> + Send;
}

pub type Reply<T> = oneshot::Sender<T>;

/// Takes mail from the moment it is made, whether or not its actor is up.
pub struct Address<M> {
    node: Arc<Node>,
    mail: Arc<Mutex<VecDeque<M>>>,
}

impl<M> Clone for Address<M> {
    fn clone(&self) -> Self {
        Address { node: self.node.clone(), mail: self.mail.clone() }
    }
}

impl<M: Send + 'static> Address<M> {
    pub fn new(name: impl Into<String>) -> Self {
        Address {
            node: Arc::new(Node { name: name.into(), state: Mutex::default() }),
            mail: Arc::default(),
        }
    }

    pub fn node(&self) -> &Arc<Node> {
        &self.node
    }

    pub fn send(&self, msg: M) {
        let state = self.node.state.lock();
        if !state.retired {
            self.mail.lock().push_back(msg);
            state.ring(Ring::Mail);
        }
    }

    /// Sends a message at once, and returns the wait for its answer.
    pub fn call<T, F: FnOnce(Reply<T>) -> M>(
        &self,
        msg: F,
    ) -> impl Future<Output = Result<T>> + use<M, T, F> {
        let (reply, answer) = oneshot::channel();
        self.send(msg(reply));
        let node = self.node.clone();
        async move {
            answer.await.map_err(|_| match node.state.lock().retired {
                true => ErrorKind::NotFound.with(format_args!("{} was removed", node.name)),
                false => ErrorKind::OutcomeUnknown.with(format_args!(
                    "outcome unknown: the {} actor crashed; check before trying again",
                    node.name
                )),
            })
        }
    }

    /// Starts the actor under `parent`. Does nothing if it was started before, so a parent may call
    /// this each time that it starts.
    pub async fn spawn<A: Actor<Msg = M>>(
        &self,
        parent: Option<&Arc<Node>>,
        seed: A::Seed,
    ) -> Result<()> {
        let me = self.clone();
        let launch: Launch = Arc::new(move || {
            let shell = Shell::<A> { me: me.clone(), actor: PhantomData };
            ractor::Actor::spawn(None, shell, seed.clone()).map(|spawned| spawned.map(drop)).boxed()
        });
        {
            let mut state = self.node.state.lock();
            if state.launch.is_some() {
                return Ok(());
            }
            (state.launch, state.parent) = (Some(launch.clone()), parent.map(Arc::downgrade));
        }
        if let Some(parent) = parent {
            parent.state.lock().children.push(self.node.clone());
        }
        let started = launch().await;
        if started.is_err() {
            self.retire();
        }
        started.map_err(|error| match error {
            ractor::SpawnErr::StartupFailed(cause) => ErrorKind::Failed.with(cause),
            other => ErrorKind::Failed.with(other),
        })
    }

    /// Ends the actor for good, after the message in hand. Its other mail is dropped.
    pub fn retire(&self) {
        let (cell, parent) = {
            let mut state = self.node.state.lock();
            (state.retired, state.launch) = (true, None);
            (state.cell.take(), state.parent.take())
        };
        let _undelivered = std::mem::take(&mut *self.mail.lock());
        if let Some(cell) = cell {
            cell.stop(None);
        }
        if let Some(parent) = parent.and_then(|parent| parent.upgrade()) {
            parent.state.lock().children.retain(|child| !Arc::ptr_eq(child, &self.node));
        }
    }

    /// Runs `work` as part of this actor: a panic in it crashes the actor.
    pub fn task(&self, work: impl Future<Output = ()> + Send + 'static) -> Task {
        let node = self.node.clone();
        Task::spawn(async move {
            if AssertUnwindSafe(work).catch_unwind().await.is_err() {
                node.crash();
            }
        })
    }

    /// Sends `msg` after `delay`, unless the returned task is dropped first.
    pub fn send_after(&self, delay: Duration, msg: M) -> Task {
        let me = self.clone();
        Task::spawn(async move {
            tokio::time::sleep(delay).await;
            me.send(msg);
        })
    }
}

/// A tokio task that ends when this is dropped.
#[must_use]
pub struct Task(tokio::task::AbortHandle);

impl Task {
    pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Task {
        Task(tokio::spawn(work).abort_handle())
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Runs `work` off the runtime's one thread.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.doing("finish the work")
}

/// An actor's place in the tree.
pub struct Node {
    name: String,
    state: Mutex<NodeState>,
}

type Launch = Arc<dyn Fn() -> BoxFuture<'static, Result<(), ractor::SpawnErr>> + Send + Sync>;

#[derive(Default)]
struct NodeState {
    cell: Option<ActorRef<Ring>>,
    launch: Option<Launch>,
    parent: Option<Weak<Node>>,
    children: Vec<Arc<Node>>,
    /// Crashed, and its parent has not yet seen to it.
    down: bool,
    retired: bool,
    restarts: u32,
    recent_crashes: Vec<Instant>,
}

impl NodeState {
    fn ring(&self, ring: Ring) {
        if let Some(cell) = &self.cell {
            let _ = cell.send_message(ring);
        }
    }
}

impl Node {
    pub fn describe(&self) -> ActorNode {
        let (restarts, alive) = {
            let state = self.state.lock();
            (state.restarts, state.cell.is_some())
        };
        let children = self.children().iter().map(|child| child.describe()).collect();
        ActorNode { name: self.name.clone(), restarts, alive, children }
    }

    pub fn find(self: &Arc<Node>, name: &str) -> Option<Arc<Node>> {
        match self.name == name {
            true => Some(self.clone()),
            false => self.children().iter().find_map(|child| child.find(name)),
        }
    }

    /// Makes the actor panic.
    pub fn crash(&self) {
        self.state.lock().ring(Ring::Crash);
    }

    fn children(&self) -> Vec<Arc<Node>> {
        self.state.lock().children.clone()
    }

    fn cell(&self) -> Option<ActorRef<Ring>> {
        self.state.lock().cell.clone()
    }

    fn take_post(&self, cell: &ActorRef<Ring>) {
        let parent = {
            let mut state = self.state.lock();
            state.cell = Some(cell.clone());
            state.parent.as_ref().and_then(Weak::upgrade)
        };
        if let Some(parent) = parent.and_then(|parent| parent.cell()) {
            cell.link(parent.get_cell());
        }
        for child in self.children() {
            child.cell().inspect(|child| child.link(cell.get_cell()));
            child.restart_if_down();
        }
    }

    /// ractor would kill the children along with their parent.
    fn leave_post(&self, cell: &ActorRef<Ring>) {
        self.state.lock().cell = None;
        for child in cell.get_children() {
            child.unlink(cell.get_cell());
        }
    }

    fn restart_if_down(self: Arc<Node>) {
        if !std::mem::take(&mut self.state.lock().down) {
            return;
        }
        tokio::spawn(async move {
            loop {
                if self.is_over_budget() {
                    tokio::time::sleep(PAUSE).await;
                }
                let Some(launch) = self.state.lock().launch.clone() else { return };
                match launch().await {
                    Ok(()) => return self.state.lock().restarts += 1,
                    Err(error) => tracing::error!(actor = self.name, %error, "cannot restart"),
                }
            }
        });
    }

    fn is_over_budget(&self) -> bool {
        let crashes = &mut self.state.lock().recent_crashes;
        crashes.retain(|at| at.elapsed() < BUDGET_WINDOW);
        crashes.push(Instant::now());
        crashes.len() > BUDGET
    }
}

enum Ring {
    Mail,
    Crash,
}

struct Shell<A: Actor> {
    me: Address<A::Msg>,
    actor: PhantomData<fn() -> A>,
}

impl<A: Actor> ractor::Actor for Shell<A> {
    type Msg = Ring;
    type State = Option<A>;
    type Arguments = A::Seed;

    async fn pre_start(
        &self,
        cell: ActorRef<Ring>,
        seed: A::Seed,
    ) -> Result<Option<A>, ActorProcessingErr> {
        self.me.node.take_post(&cell);
        for _ in 0..self.me.mail.lock().len() {
            let _ = cell.send_message(Ring::Mail);
        }
        let started = AssertUnwindSafe(A::start(seed, &self.me).boxed()).catch_unwind().await;
        let started = started
            .unwrap_or_else(|_| Err(ErrorKind::Failed.with("it panicked; see the server's log")));
        Ok(Some(started.inspect_err(|_| self.me.node.leave_post(&cell))?))
    }

    async fn handle(
        &self,
        cell: ActorRef<Ring>,
        ring: Ring,
        state: &mut Option<A>,
    ) -> Result<(), ActorProcessingErr> {
        let node = &self.me.node;
        let work = async {
            assert!(matches!(ring, Ring::Mail), "the {} actor was made to crash", node.name);
            let msg = self.me.mail.lock().pop_front();
            if let (Some(actor), Some(msg)) = (&mut *state, msg) {
                // Boxed, so that an idle actor does not carry its largest handler's state.
                actor.handle(msg).boxed().await;
            }
        };
        if AssertUnwindSafe(work).catch_unwind().await.is_ok() {
            return Ok(());
        }
        // Its tasks must be gone before a successor starts its own.
        *state = None;
        node.leave_post(&cell);
        node.state.lock().down = true;
        if node.state.lock().parent.is_none() {
            node.clone().restart_if_down();
        }
        Err("panicked".into())
    }

    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<Ring>,
        event: SupervisionEvent,
        _: &mut Option<A>,
    ) -> Result<(), ActorProcessingErr> {
        if matches!(event, SupervisionEvent::ActorFailed(..)) {
            self.me.node.children().into_iter().for_each(Node::restart_if_down);
        }
        Ok(())
    }
}
