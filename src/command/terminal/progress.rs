//! The progress bar, which appears on standard error once a run at a terminal proves long.

use crate::{Result, Task};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::sync::LazyLock;
use std::time::Duration;

/// A quick run never flickers.
const PATIENCE: Duration = Duration::from_millis(500);

static BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::hidden);

/// Waits for a task's result, and shows how far it has come.
pub fn follow<T: Send + 'static>(mut task: Task<T>) -> Result<T> {
    if let Some(result) = task.wait(PATIENCE) {
        return result;
    }
    let style = ProgressStyle::with_template("[{bar:40}] {msg}, {elapsed}");
    BAR.set_style(style.expect("the template is valid").progress_chars("=> "));
    BAR.set_draw_target(ProgressDrawTarget::stderr());
    loop {
        let progress = task.progress();
        let (done, total) = progress.leading();
        if total > 0 && !BAR.is_finished() {
            BAR.set_length(total);
            BAR.set_position(done);
            BAR.set_message(progress.to_string());
        }
        if let Some(result) = task.wait(PATIENCE / 4) {
            return result;
        }
    }
}

/// Takes the bar off the screen for good.
pub fn clear() {
    BAR.finish_and_clear();
}
