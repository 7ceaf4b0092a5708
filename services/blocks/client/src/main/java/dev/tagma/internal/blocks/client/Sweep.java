package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Works through those blocks of a range that may have been written, several at a time. */
final class Sweep {
  /** What is done to each block. */
  interface Work {
    /** Calls one of the two, once, and not before it has returned. */
    void start(BlockId block, Runnable done, Consumer<Failure> failed);
  }

  private static final int AT_ONCE = 64;

  private final Exchange exchange;
  private final long end;
  private final boolean takesAll;
  private final Work work;
  private final Runnable then;
  private final Consumer<Failure> otherwise;
  private final Deque<Long> waiting = new ArrayDeque<>();
  private BlockId next;
  private int running;
  private @Nullable Failure failure;

  /** Makes one that calls one of its last two arguments, when none of its work is running. */
  Sweep(
      Exchange exchange,
      BlockId from,
      long end,
      boolean takesAll,
      Work work,
      Runnable then,
      Consumer<Failure> otherwise) {
    this.exchange = exchange;
    this.end = end;
    this.takesAll = takesAll;
    this.work = work;
    this.then = then;
    this.otherwise = otherwise;
    next = from;
  }

  void advance() {
    while (failure == null && running < AT_ONCE && !waiting.isEmpty()) {
      running++;
      work.start(next.at(waiting.remove()), this::ended, why -> {
        failure = why;
        ended();
      });
    }
    if (running > 0) {
      return;
    }
    if (failure != null) {
      otherwise.accept(failure);
    } else if (next.index() >= end) {
      then.run();
    } else {
      new Surveying(exchange, next, end, takesAll).run(this::take, otherwise);
    }
  }

  private void take(Surveying.Page page) {
    waiting.addAll(page.indices());
    next = next.at(page.end());
    advance();
  }

  private void ended() {
    running--;
    advance();
  }
}
