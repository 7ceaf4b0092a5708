package dev.tagma.internal.sim.workload;

import dev.tagma.Service;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.engine.Scheduler;
import java.util.List;

/**
 * The application side of a {@code RandomRun}: the service that replicas run, the calls that
 * clients make, and the checks on the outcomes.
 */
public interface Workload {
  /**
   * Returns a new instance of the service, for one start of a replica.
   *
   * @param correct whether the replica is correct. The executions of a faulty replica are not
   *     checked
   */
  Service service(boolean correct);

  /** Reports the protocol of an epoch that is about to begin. */
  default void onProtocol(ProtocolKind protocol) {}

  /** Returns the clients that make calls in every run, besides those that the seed picks. */
  default List<ClientId> requiredClients() {
    return List.of();
  }

  /** Has a client call a random command or query. */
  void call(SimClient client, Scheduler scheduler);

  /** Has a client call a query, if the service has any. */
  void callQuery(SimClient client, Scheduler scheduler);

  /** Makes the calls that end a run, after the faults have ended. Each must be executed. */
  List<SimClient.SimCall> lastCalls(SimClient client, Scheduler scheduler);

  /**
   * Returns a new valid command without sending it, for example for a Byzantine client. It may take
   * effect at most once, or never.
   */
  Operation newCommand(Scheduler scheduler);

  /**
   * Throws any violation that was found at a point where it could not be thrown, such as inside the
   * service.
   */
  void verify();

  /**
   * Returns the size in bytes of the largest call so far. A workload whose calls seldom exceed a
   * few hundred bytes may return 0.
   */
  default long largestCall() {
    return 0;
  }

  /** Returns how many commands have taken effect. */
  long commandsExecuted();
}
