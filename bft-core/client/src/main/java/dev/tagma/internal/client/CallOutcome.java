package dev.tagma.internal.client;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.Result;
import java.util.List;

/** How a client's call ended. */
public sealed interface CallOutcome {
  /** The service returned a result. */
  record Done(Bytes result) implements CallOutcome {}

  /**
   * The call failed in the service, which usually means that the service threw an exception. Its
   * writes were discarded.
   */
  record Threw(String message) implements CallOutcome {}

  /**
   * The call has not taken effect, and never will.
   *
   * @param silent the replicas that did not answer, if that is why the call failed
   * @param isDenied whether the replicas refused the call because the client's role does not allow
   *     it
   */
  record NotExecuted(String reason, List<ReplicaId> silent, boolean isDenied)
      implements CallOutcome {}

  /**
   * The call was sent but got no result. It takes effect once or never.
   *
   * @param silent the replicas that did not answer
   */
  record Unknown(String reason, List<ReplicaId> silent) implements CallOutcome {}

  static CallOutcome of(Result result) {
    return switch (result.kind()) {
      case DONE -> new Done(result.payload());
      case FAILED -> new Threw(result.payload().toUtf8());
      case DENIED -> new NotExecuted(result.payload().toUtf8(), List.of(), true);
      case SUSPENDED -> new NotExecuted(result.payload().toUtf8(), List.of(), false);
    };
  }
}
