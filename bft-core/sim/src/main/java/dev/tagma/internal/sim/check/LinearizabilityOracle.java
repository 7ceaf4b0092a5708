package dev.tagma.internal.sim.check;

import static dev.tagma.internal.sim.engine.ViolationError.check;
import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.execution.CallTimeLimit;
import dev.tagma.internal.execution.Parallelism;
import dev.tagma.internal.execution.SlotExecutor;
import dev.tagma.internal.execution.machine.StateMachine;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.replica.offline.OfflineStateRebuilder;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.engine.ViolationError;
import dev.tagma.internal.sim.engine.ViolationError.Property;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.workload.HashChainService;
import dev.tagma.internal.sim.workload.HashChainService.Command;
import dev.tagma.internal.sim.workload.HashChainService.Head;
import dev.tagma.internal.sim.workload.Workload;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.time.Clock;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The workload that checks a cluster's safety. It makes calls to a {@link HashChainService},
 * watches every execution on the correct replicas, and checks the results against those executions.
 *
 * <p>Each result is a head of the hash chain, and so names the call's place in the one order of
 * commands. Checking linearizability therefore needs no search: a call's place must not be before
 * that of any call that had completed when it was made.
 *
 * <p>If replicas speculate, their executions form a tree. The order is then the one branch whose
 * results clients have accepted.
 */
public final class LinearizabilityOracle implements Workload {
  /** The size of a value that is so large that the client sends it to every replica itself. */
  public static final int LARGE_BYTES = 8 << 10;

  /**
   * A command that was issued.
   *
   * @param client the correct client that called it, or null if a Byzantine client or a script
   *     sends it
   */
  private record Issued(@Nullable SimClient client, Command command) {}

  /**
   * Whether an execution may be undone, because some epoch so far has had a protocol that rolls
   * back, or the state is being rebuilt offline. If so, only an accepted result makes an execution
   * final.
   */
  private boolean speculates;

  /** Every successful execution on a correct replica, by the head that it produced. */
  private final Map<Head, HashChainService.Step> steps = new HashMap<>();

  /**
   * The final part of the order, which must never change. Element i is the head after i commands.
   */
  private final List<Head> order = new ArrayList<>(List.of(Head.START));

  private final Map<Long, Issued> issued = new HashMap<>();
  /** The head that each command in the final order produced, by command id. */
  private final Map<Long, Head> finalHeads = new HashMap<>();
  /** The ids of the commands that were reported to their clients as not executed. */
  private final Set<Long> reportedNotExecuted = new HashSet<>();
  /** The ids of the commands that a correct replica has executed, even if only speculatively. */
  private final Set<Long> everExecuted = new HashSet<>();
  /** The id of each client's latest command in the final order. */
  private final Map<SimClient, Long> lastCommand = new HashMap<>();

  /** The highest place in the order that the result of a completed call has shown. */
  private long highestCompletedPlace;

  /**
   * The first violation that was found while the service ran. {@link #verify} throws it later,
   * because a replica would turn an exception of the service into a reply.
   */
  private @Nullable ViolationError violationInService;

  public LinearizabilityOracle(ProtocolKind protocol) {
    speculates = protocol.mayRollBack();
  }

  @Override
  public Service service(boolean correct) {
    if (!correct) {
      return new HashChainService(step -> {});
    }
    return new HashChainService(step -> {
      try {
        onExecuted(step);
      } catch (ViolationError violation) {
        violationInService = violationInService == null ? violation : violationInService;
      }
    });
  }

  @Override
  public void onProtocol(ProtocolKind protocol) {
    speculates |= protocol.mayRollBack();
  }

  @Override
  public void call(SimClient client, Scheduler scheduler) {
    if (scheduler.chance(0.3)) {
      read(client, scheduler.chance(0.2));
    } else {
      write(
          client,
          scheduler.chance(0.05),
          scheduler.chance(0.01) ? LARGE_BYTES : scheduler.random().nextInt(200));
    }
  }

  @Override
  public void callQuery(SimClient client, Scheduler scheduler) {
    read(client, false);
  }

  @Override
  public List<SimClient.SimCall> lastCalls(SimClient client, Scheduler scheduler) {
    return List.of(write(client, false, 0), read(client, false));
  }

  @Override
  public Operation newCommand(Scheduler scheduler) {
    return issue(null, false, 0);
  }

  /**
   * Returns a command that no client has issued. The run fails if a correct replica executes it.
   */
  public static Operation forgedCommand() {
    return new Operation(
        Operation.Kind.COMMAND,
        Bytes.of(new Command(Integer.MAX_VALUE, false, Bytes.EMPTY).encode()));
  }

  @Override
  public long commandsExecuted() {
    return order.size() - 1L;
  }

  /**
   * Registers a new command as issued and returns it, without sending it. A script that signs its
   * own envelopes can use it.
   */
  public Operation issue(@Nullable SimClient client, boolean fails, int valueBytes) {
    Command command = new Command(issued.size(), fails, Bytes.of(new byte[valueBytes]));
    issued.put(command.id(), new Issued(client, command));
    return new Operation(Operation.Kind.COMMAND, Bytes.of(command.encode()));
  }

  /** Returns a command's place in the final order, counted from 1, or 0 if it has none yet. */
  public long placeOf(Operation command) {
    return finalHeads
        .getOrDefault(Decoder.decode(command.payload(), Command::read).id(), Head.START)
        .count();
  }

  /**
   * Has a client call a new command, and checks the outcome when it arrives.
   *
   * @param fails whether the command is to throw in the service
   */
  public SimClient.SimCall write(SimClient client, boolean fails, int valueBytes) {
    long id = issued.size();
    long lowestAllowedPlace = highestCompletedPlace;
    return client.call(issue(client, fails, valueBytes), outcome -> {
      verify();
      if (outcome instanceof CallOutcome.Done done) {
        Head head = acceptResult(done, lowestAllowedPlace + 1);
        check(
            head.equals(finalHeads.get(id)),
            Property.KEEP,
            () -> "command " + id + " got the result of another command");
      } else if (outcome instanceof CallOutcome.NotExecuted) {
        reportedNotExecuted.add(id);
        check(
            !everExecuted.contains(id),
            Property.VALID,
            () -> "command " + id + " ran, and was reported as not executed");
      } else if (outcome instanceof CallOutcome.Threw threw) {
        check(fails, Property.KEEP, () -> "command " + id + " failed with " + threw.message());
      }
    });
  }

  /**
   * Has a client call a query, and checks the outcome when it arrives.
   *
   * @param asksTime whether the query reads the agreed time, and so must be ordered
   */
  public SimClient.SimCall read(SimClient client, boolean asksTime) {
    long lowestAllowedPlace = highestCompletedPlace;
    long firstLaterCommandId = issued.size();
    return client.call(
        new Operation(Operation.Kind.QUERY, Bytes.utf8(asksTime ? "time" : "")), outcome -> {
          verify();
          check(
              !(outcome instanceof CallOutcome.Threw),
              Property.LIN,
              () -> "a query ended as " + outcome);
          if (outcome instanceof CallOutcome.Done done) {
            Head head = acceptResult(done, lowestAllowedPlace);
            // A query must see exactly those commands of its own client that were called before it,
            // whether or not they had completed by then.
            issued.forEach((id, command) -> {
              Head own = client.equals(command.client()) ? finalHeads.get(id) : null;
              if (own != null) {
                check(
                    (own.count() <= head.count()) == (id < firstLaterCommandId),
                    Property.LIN,
                    () -> "a query and its client's command " + id + " changed places");
              }
            });
          }
        });
  }

  /**
   * Returns the service for rebuilding the state offline. A rebuild may execute slots that are not
   * final under any protocol, so from now on executions count as speculative.
   */
  public Service serviceForOfflineRebuild() {
    speculates = true;
    return service(true);
  }

  /** Checks that a state which was rebuilt offline includes every command of the final order. */
  public void checkRebuiltState(
      OrderedStore store, OfflineStateRebuilder.RebuiltState rebuilt, Clock clock) {
    SlotExecutor machine = new StateMachine(
        rebuilt.cluster(),
        SimKeys.SCHEME,
        service(false),
        new LayeredState(store),
        rebuilt.checkpoint(),
        (header, outcome) -> {},
        Parallelism.NONE,
        clock);
    Bytes answer = machine
        .reader()
        .answer(SimKeys.READER, List.of(Bytes.EMPTY), CallTimeLimit.NONE)
        .bytes();
    Head head = Head.ofResult(Result.readAll(answer).get(0).payload());
    int last = order.size() - 1;
    while (head.count() > last) {
      head = requireNonNull(steps.get(head)).before();
    }
    long reached = head.count();
    check(
        head.equals(order.get(last)),
        Property.KEEP,
        () -> "place " + last + " is final, and the rebuilt state has another history up to "
            + reached);
    verify();
  }

  @Override
  public void verify() {
    if (violationInService != null) {
      throw violationInService;
    }
  }

  /**
   * Makes the head in a completed call's result final, and checks that it is not older than the
   * call may see.
   */
  private Head acceptResult(CallOutcome.Done done, long lowestAllowedPlace) {
    Head head = Head.ofResult(done.result());
    makeFinal(head);

    check(
        head.count() >= lowestAllowedPlace,
        Property.LIN,
        () ->
            "a call saw place " + head.count() + ", and had to see at least " + lowestAllowedPlace);
    highestCompletedPlace = Math.max(highestCompletedPlace, head.count());
    return head;
  }

  private void onExecuted(HashChainService.Step step) {
    Command command = step.command();
    long id = command.id();
    Issued original = issued.get(id);
    check(
        original != null && original.command().equals(command) && !reportedNotExecuted.contains(id),
        Property.VALID,
        () -> "command " + id + " ran, but was not issued or was reported as not executed");
    SimClient client = requireNonNull(original).client();
    check(
        client == null || !client.id().equals(SimKeys.READER),
        Property.VALID,
        () -> "a read-only client's command ran");
    everExecuted.add(id);
    steps.putIfAbsent(step.after(), step);
    if (!speculates) {
      makeFinal(step.after());
    }
  }

  /**
   * Adds a head to the final order, with all the executions that led to it. Checks that they extend
   * the order without a fork, that no command runs twice, and that each client's commands keep
   * their order.
   */
  private void makeFinal(Head head) {
    Deque<HashChainService.Step> branch = new ArrayDeque<>();
    Head known = head;
    while (known.count() >= order.size()) {
      HashChainService.Step step = steps.get(known);
      check(
          step != null,
          Property.KEEP,
          () -> "no correct replica has executed what leads to " + head);
      branch.push(requireNonNull(step));
      known = step.before();
    }
    long fork = known.count();
    check(
        order.get((int) fork).equals(known),
        fork <= highestCompletedPlace ? Property.KEEP : Property.AGREE,
        () -> "two executions differ at place " + fork);
    for (HashChainService.Step step : branch) {
      long id = step.command().id();
      check(
          finalHeads.put(id, step.after()) == null,
          Property.ONCE,
          () -> "command " + id + " ran twice");
      SimClient client = requireNonNull(issued.get(id)).client();
      Long previous = client == null ? null : lastCommand.put(client, id);
      check(
          previous == null || previous < id,
          Property.LIN,
          () -> "command " + id + " ran after its client's later one");
      order.add(step.after());
    }
  }
}
