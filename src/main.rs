//! The `latentcheck` command.

fn main() -> std::process::ExitCode {
    latentcheck::command::main(std::env::args_os()).into()
}
