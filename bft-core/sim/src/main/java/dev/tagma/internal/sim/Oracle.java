package dev.tagma.internal.sim;

import static dev.tagma.internal.sim.Violation.check;
import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.execution.CallLimit;
import dev.tagma.internal.execution.Machine;
import dev.tagma.internal.execution.Parallelism;
import dev.tagma.internal.execution.StateMachine;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.replica.Salvage;
import dev.tagma.internal.sim.ChainService.Command;
import dev.tagma.internal.sim.ChainService.Head;
import dev.tagma.internal.sim.Violation.Property;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.util.Clock;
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
 * Makes calls, watches every execution on every replica, and checks the two against each other. As
 * each result names its place in the one order, linearizability needs no search: a call must come
 * after all that had completed when it was made.
 *
 * <p>Where replicas speculate, their executions form a tree. The order is then the one branch that
 * clients have seen.
 */
public final class Oracle implements Workload {
  /** A value that its client sends to every replica. */
  public static final int LARGE_BYTES = 8 << 10;

  /** A command, with its client unless that is the rogue. */
  private record Issued(@Nullable SimClient client, Command command) {}

  /** Whether any epoch so far has speculated. */
  private boolean speculates;

  /** Every execution on a correct replica, by the place that it made. */
  private final Map<Head, ChainService.Step> steps = new HashMap<>();

  /** The order, as far as it must never change. */
  private final List<Head> order = new ArrayList<>(List.of(Head.START));

  private final Map<Long, Issued> issued = new HashMap<>();
  private final Map<Long, Head> executed = new HashMap<>();
  private final Set<Long> refused = new HashSet<>();
  private final Set<Long> ran = new HashSet<>();
  private final Map<SimClient, Long> lastCommand = new HashMap<>();

  /** The furthest place that a completed call has shown. */
  private long completed;

  /** What the service saw go wrong. It cannot throw, since the replica would make that a reply. */
  private @Nullable Violation seenByService;

  public Oracle(ProtocolKind protocol) {
    speculates = protocol.mayRollBack();
  }

  @Override
  public Service service(boolean correct) {
    if (!correct) {
      return new ChainService(step -> {});
    }
    return new ChainService(step -> {
      try {
        onExecuted(step);
      } catch (Violation violation) {
        seenByService = seenByService == null ? violation : seenByService;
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
  public void ask(SimClient client, Scheduler scheduler) {
    read(client, false);
  }

  @Override
  public List<SimClient.Pending> lastCalls(SimClient client, Scheduler scheduler) {
    return List.of(write(client, false, 0), read(client, false));
  }

  @Override
  public Operation command(Scheduler scheduler) {
    return issue(null, false, 0);
  }

  /** Returns a command that nobody issued. */
  public static Operation forgedCommand() {
    return new Operation(
        Operation.Kind.COMMAND,
        Bytes.of(new Command(Integer.MAX_VALUE, false, Bytes.EMPTY).encode()));
  }

  @Override
  public long commandsExecuted() {
    return order.size() - 1L;
  }

  /** Returns a command that is valid, for a script that signs its own envelopes. */
  public Operation issue(@Nullable SimClient client, boolean fails, int valueBytes) {
    Command command = new Command(issued.size(), fails, Bytes.of(new byte[valueBytes]));
    issued.put(command.id(), new Issued(client, command));
    return new Operation(Operation.Kind.COMMAND, Bytes.of(command.encode()));
  }

  /** Returns a command's place in the order, from 1, or 0 if it has none. */
  public long placeOf(Operation command) {
    return executed
        .getOrDefault(Decoder.decode(command.payload(), Command::read).id(), Head.START)
        .count();
  }

  public SimClient.Pending write(SimClient client, boolean fails, int valueBytes) {
    long id = issued.size();
    long floor = completed;
    return client.call(issue(client, fails, valueBytes), outcome -> {
      verify();
      if (outcome instanceof Outcome.Done done) {
        Head head = accept(done, floor + 1);
        check(
            head.equals(executed.get(id)),
            Property.KEEP,
            () -> "command " + id + " got another's result");
      } else if (outcome instanceof Outcome.NotExecuted) {
        refused.add(id);
        check(
            !ran.contains(id),
            Property.VALID,
            () -> "command " + id + " ran, and was reported as not executed");
      } else if (outcome instanceof Outcome.Threw threw) {
        check(fails, Property.KEEP, () -> "command " + id + " failed with " + threw.message());
      }
    });
  }

  public SimClient.Pending read(SimClient client, boolean asksTime) {
    long floor = completed;
    long laterCommands = issued.size();
    return client.call(
        new Operation(Operation.Kind.QUERY, Bytes.utf8(asksTime ? "time" : "")), outcome -> {
          verify();
          check(
              !(outcome instanceof Outcome.Threw),
              Property.LIN,
              () -> "a query ended as " + outcome);
          if (outcome instanceof Outcome.Done done) {
            Head head = accept(done, floor);
            // A client's own commands count from when they are made, not from when they complete.
            issued.forEach((id, command) -> {
              Head own = client.equals(command.client()) ? executed.get(id) : null;
              if (own != null) {
                check(
                    (own.count() <= head.count()) == (id < laterCommands),
                    Property.LIN,
                    () -> "a query and its client's command " + id + " changed places");
              }
            });
          }
        });
  }

  /**
   * Returns the service for a salvage, which under any protocol may run slots that are not final.
   */
  public Service salvageService() {
    speculates = true;
    return service(true);
  }

  /** Checks that a salvaged state holds all that is final. */
  public void checkHoldsAll(Store store, Salvage.Result salvaged, Clock clock) {
    Machine machine = new StateMachine(
        salvaged.cluster(),
        service(false),
        new LayeredState(store),
        salvaged.checkpoint(),
        (header, outcome) -> {},
        Parallelism.NONE,
        clock);
    Bytes answer = machine
        .reader()
        .answer(SimKeys.READER, List.of(Bytes.EMPTY), CallLimit.NONE)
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
        () -> "place " + last + " is final, and the salvaged state has another history up to "
            + reached);
    verify();
  }

  @Override
  public void verify() {
    if (seenByService != null) {
      throw seenByService;
    }
  }

  private Head accept(Outcome.Done done, long floor) {
    Head head = Head.ofResult(done.result());
    keep(head);

    check(
        head.count() >= floor,
        Property.LIN,
        () -> "a call saw place " + head.count() + ", and had to see at least " + floor);
    completed = Math.max(completed, head.count());
    return head;
  }

  private void onExecuted(ChainService.Step step) {
    Command command = step.command();
    long id = command.id();
    Issued origin = issued.get(id);
    check(
        origin != null && origin.command().equals(command) && !refused.contains(id),
        Property.VALID,
        () -> "command " + id + " ran, but was not issued or was reported as not executed");
    SimClient client = requireNonNull(origin).client();
    check(
        client == null || !client.id().equals(SimKeys.READER),
        Property.VALID,
        () -> "a read-only client's command ran");
    ran.add(id);
    steps.putIfAbsent(step.after(), step);
    if (!speculates) {
      keep(step.after());
    }
  }

  /** Makes a place a part of the order, with all that led to it. */
  private void keep(Head head) {
    Deque<ChainService.Step> branch = new ArrayDeque<>();
    Head known = head;
    while (known.count() >= order.size()) {
      ChainService.Step step = steps.get(known);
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
        fork <= completed ? Property.KEEP : Property.AGREE,
        () -> "two executions differ at place " + fork);
    for (ChainService.Step step : branch) {
      long id = step.command().id();
      check(
          executed.put(id, step.after()) == null,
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
