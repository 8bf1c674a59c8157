//! `troupe` and `troupe attach`: opens the TUI.

use std::sync::Arc;

use troupe_proto::block::{Show, own_env};
use troupe_proto::client::connect;
use troupe_proto::config::Config;
use troupe_proto::layout::Focus;
use troupe_proto::paths::Paths;
use troupe_proto::{ErrorKind, Result};
use troupe_tui::{Endpoint, Options};

use crate::call;
use crate::output::Outcome;
use crate::remote::{self, Host};

#[derive(clap::Args, Default)]
pub struct Args {
    /// The block to look at
    #[arg(value_name = "B")]
    block: Option<String>,
    /// Watch, and change nothing
    #[arg(long)]
    read_only: bool,
}

impl Args {
    pub fn run(self, hosts: &[String]) -> Outcome {
        let paths = Paths::from_env()?;
        let inside = std::env::var_os("TROUPE_SOCKET")
            .is_some_and(|own| paths.socket().is_ok_and(|socket| socket == own));
        if let Ok(own) = std::env::var("TROUPE_BLOCK")
            && inside
            && hosts.is_empty()
        {
            return Ok(self.switch(&own)?);
        }
        let (config_file, last_good_config) = (paths.config_file(), paths.last_good_config());
        let config = Config::load_or(&config_file, &last_good_config);
        let (endpoint, others, block) = if hosts.is_empty() {
            let block =
                self.block.map(|block| call(&Show { block })).transpose()?.map(|info| info.id);
            let endpoint = Endpoint {
                host: None,
                connect: Arc::new(move |if_absent| connect(&paths, if_absent)),
                env: Some(own_env()),
                cwd: std::env::current_dir().ok(),
            };
            let listed = config.hosts.iter().filter(|(_, host)| host.sidebar);
            let others = listed.map(|(name, _)| Ok(Host::new(name, &config)?.endpoint(None)));
            (endpoint, others.collect::<Result<_>>()?, block)
        } else {
            remote::reach(hosts, &config, self.block)?
        };
        let ending = troupe_tui::run(Options {
            endpoint,
            others,
            block,
            read_only: self.read_only,
            config_file,
            last_good_config,
            trim_memory: troupe_srv::trim_memory,
        })?;
        // The terminal may be gone, and that is no failure.
        let _ = crate::output::line(format_args!("[{ending}]"));
        Ok(())
    }

    /// A client inside a block would show itself, so the one outside turns to the block instead.
    fn switch(self, own: &str) -> Result<()> {
        match self.block {
            Some(block) if !self.read_only => call(&Focus { block, zoom: false }),
            _ => Err(ErrorKind::Refused.with(format_args!(
                "this is already Troupe, in {own}; `troupe attach B` switches blocks, and `troupe new` makes one"
            ))),
        }
    }
}
