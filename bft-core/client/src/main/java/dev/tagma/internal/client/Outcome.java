package dev.tagma.internal.client;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.Result;
import java.util.List;

/** How a call ended. */
public sealed interface Outcome {
  /** The service returned. */
  record Done(Bytes result) implements Outcome {}

  /** The service threw. */
  record Threw(String message) implements Outcome {}

  /** The call never takes effect. */
  record NotExecuted(String reason, List<ReplicaId> silent, boolean isDenied) implements Outcome {}

  /** The call takes effect once or never. */
  record Unknown(String reason, List<ReplicaId> silent) implements Outcome {}

  static Outcome of(Result result) {
    return switch (result.kind()) {
      case DONE -> new Done(result.payload());
      case FAILED -> new Threw(result.payload().toUtf8());
      case DENIED -> new NotExecuted(result.payload().toUtf8(), List.of(), true);
      case HELD_BACK -> new NotExecuted(result.payload().toUtf8(), List.of(), false);
    };
  }
}
