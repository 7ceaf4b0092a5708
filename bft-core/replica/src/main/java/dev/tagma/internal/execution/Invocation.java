package dev.tagma.internal.execution;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.state.View;
import java.io.IOError;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One call of the service that has returned or thrown. It has had no effect yet.
 *
 * @param answer what it returned, which a careless service may have made null
 */
record Invocation(
    RequestState view, @Nullable Bytes answer, @Nullable Throwable thrown) {
  /** Runs a command on a state. Thread-safe, if that state is. */
  static Invocation of(Service service, Task task, View state) {
    CommandState tx = new CommandState(state, task.caller(), task.time(), task::seed);
    return of(tx, () -> service.execute(task.payload(), tx));
  }

  static Invocation of(RequestState view, Supplier<Bytes> method) {
    try {
      return new Invocation(view, method.get(), null);
    } catch (Throwable thrown) {
      return new Invocation(view, null, thrown);
    } finally {
      view.close();
      // A service that interrupts its thread would have the next read close the log.
      Thread.interrupted();
    }
  }

  /** Returns the cost of all that it read, wrote and returned. */
  long work() {
    return view.work() + (answer == null ? 0 : answer.size());
  }

  List<Bytes> writtenKeys() {
    List<Bytes> keys = new ArrayList<>();
    forEachWrite((key, value) -> keys.add(key));
    return keys;
  }

  /** Returns whether this replica, and not the command, may be to blame for how it ended. */
  boolean isSuspect() {
    return view.isAborted() || fatalCause().isPresent();
  }

  /** Returns what it threw, and the causes of that. */
  List<Throwable> causes() {
    return thrown == null
        ? List.of()
        : Stream.iterate(thrown, Objects::nonNull, Throwable::getCause)
            .limit(16)
            .toList();
  }

  /** Returns one of those that may not happen alike on every replica. */
  Optional<Throwable> fatalCause() {
    return causes().stream()
        .filter(cause -> cause instanceof VirtualMachineError
            || cause instanceof LinkageError
            || cause instanceof IOError)
        .findFirst();
  }

  /** Shows the writes that are to take effect. One that fails has none. */
  void forEachWrite(BiConsumer<Bytes, Optional<Bytes>> action) {
    if (answer != null
        && answer.size() <= Limits.PAYLOAD_BYTES
        && view instanceof CommandState tx) {
      tx.forEachWrite(action);
    }
  }
}
