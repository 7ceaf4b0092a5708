package dev.tagma.internal.sim;

import dev.tagma.Service;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.message.Operation;
import java.util.List;

/** What a random run's clients ask, of which service, and how the outcomes are checked. */
public interface Workload {
  /**
   * Returns the service for one life of a replica. What a faulty replica executes is not checked.
   */
  Service service(boolean correct);

  /** Says that an epoch with a protocol is about to begin. */
  default void onProtocol(ProtocolKind protocol) {}

  /** Returns the clients that make calls in every run, besides those that the seed picks. */
  default List<ClientId> regulars() {
    return List.of();
  }

  /** Makes a call of any kind. */
  void call(SimClient client, Scheduler scheduler);

  /** Makes a query, if the service has any. */
  void ask(SimClient client, Scheduler scheduler);

  /** Makes calls that must succeed, on a healed cluster. */
  List<SimClient.Pending> lastCalls(SimClient client, Scheduler scheduler);

  /** Returns a command that is no correct client's call yet. It may run or not, but only once. */
  Operation command(Scheduler scheduler);

  /** Throws what has gone wrong where it could not be thrown. */
  void verify();

  /** Returns the size of its largest call so far, if that is more than a few hundred bytes. */
  default long largestCall() {
    return 0;
  }

  /** Returns how many commands have taken effect. */
  long commandsExecuted();
}
