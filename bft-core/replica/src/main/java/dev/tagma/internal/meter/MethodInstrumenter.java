package dev.tagma.internal.meter;

import static dev.tagma.internal.meter.ProbeCalls.list;
import static dev.tagma.internal.meter.ProbeCalls.onTopOfStack;

import dev.tagma.internal.meter.ControlFlow.BasicBlock;
import dev.tagma.internal.meter.ControlFlow.EntryKind;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.objectweb.asm.Handle;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FrameNode;
import org.objectweb.asm.tree.InsnList;
import org.objectweb.asm.tree.InsnNode;
import org.objectweb.asm.tree.InvokeDynamicInsnNode;
import org.objectweb.asm.tree.LabelNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;
import org.objectweb.asm.tree.TryCatchBlockNode;
import org.objectweb.asm.tree.TypeInsnNode;

/**
 * The rewriter that inserts <i>probes</i>, which are calls of {@link Probes}, into one method. As a
 * rule, each basic block is charged for its steps and objects before it runs.
 *
 * <p>A stopped call cannot go on, because methods, loops and exception handlers begin with a probe
 * that then throws. What a handler's probe throws can reach only a later handler, so it leaves the
 * method in the end. A stopped call should still release its locks, or they would block the next
 * call for ever. So a handler that cleans up without a branch and throws again still runs,
 * uncharged. See also {@link #insertCharge}.
 */
final class MethodInstrumenter {
  /**
   * The most steps that one block is charged for its instructions in a <i>large</i> method, which
   * is one that the usual probes would push over the JVM's size limit. Such a block joins many
   * basic blocks, of which few may run.
   */
  private static final int LARGE_METHOD_STEPS = MeteringCosts.CALL_STEPS;

  /** The most bytes that the fixed allocations of one block of a large method are charged. */
  private static final int LARGE_METHOD_BYTES = 1_024;

  /**
   * The probes that were inserted before a handler's first instruction, which lie between the
   * labels {@code start} and {@code end}.
   */
  private record HandlerProbes(AbstractInsnNode handler, LabelNode start, LabelNode end) {}

  private final ClassNode type;
  private final MethodNode method;
  private final boolean isInServicePackage;
  private final boolean isLarge;
  private final ControlFlow flow;
  private final ProbeCalls probes;
  private final List<HandlerProbes> handlerProbes = new ArrayList<>();

  /**
   * The label that was added directly before each NEW instruction that a stack map frame refers to.
   * A frame names an unconstructed object by that label, so no probe may come between the label and
   * its NEW.
   */
  private final Map<AbstractInsnNode, LabelNode> labelsOfNew = new HashMap<>();

  /**
   * Prepares to instrument a method.
   *
   * @param isLarge whether the usual probes would push the method over the JVM's size limit. It
   *     then gets fewer: forward blocks are joined, and copies of strings and arrays are not
   *     charged
   */
  MethodInstrumenter(
      ClassNode type, MethodNode method, boolean isInServicePackage, boolean isLarge) {
    this.type = type;
    this.method = method;
    this.isInServicePackage = isInServicePackage;
    this.isLarge = isLarge;
    flow = new ControlFlow(method);
    probes = new ProbeCalls(method.maxLocals);
  }

  void instrument() {
    for (AbstractInsnNode node : method.instructions.toArray()) {
      if (node instanceof FrameNode frame) {
        amendFrame(frame);
      }
    }
    List<BasicBlock> blocks = isLarge ? joinForwardBlocks(flow.blocks()) : flow.blocks();
    for (BasicBlock block : blocks) {
      chargeBlock(block, block.first().equals(blocks.get(0).first()));
      block.instructions().forEach(this::probeInstruction);
    }
    method.tryCatchBlocks = new ArrayList<>(
        method.tryCatchBlocks.stream().flatMap(range -> split(range).stream()).toList());
    if (isInitializer()) {
      catchInitializerFailure();
    }
    method.instructions.insert(probes.prologue(isInitializer() ? "beginInitializer" : "meter"));
  }

  private boolean isInitializer() {
    return method.name.equals("<clinit>");
  }

  /**
   * Adds the probes' two local variables, the meter and the caller's depth, to a stack map frame.
   */
  private void amendFrame(FrameNode frame) {
    frame.local = new ArrayList<>(frame.local.stream().map(this::withOwnLabel).toList());
    frame.stack = frame.stack.stream().map(this::withOwnLabel).toList();
    int slots = frame.local.stream()
        .mapToInt(local -> local.equals(Opcodes.LONG) || local.equals(Opcodes.DOUBLE) ? 2 : 1)
        .sum();
    for (; slots < probes.meterSlot(); slots++) {
      frame.local.add(Opcodes.TOP);
    }
    frame.local.add(Type.getInternalName(Meter.class));
    frame.local.add(Opcodes.INTEGER);
  }

  /**
   * Returns a frame's type unchanged, unless it is the label of an unconstructed object. That label
   * may also be a jump target, after which probes are inserted, so the object's NEW gets a label of
   * its own.
   */
  private Object withOwnLabel(Object frameType) {
    if (!(frameType instanceof LabelNode shared)) {
      return frameType;
    }
    return labelsOfNew.computeIfAbsent(flow.instructionAt(shared), instruction -> {
      LabelNode own = new LabelNode();
      method.instructions.insertBefore(instruction, own);
      return own;
    });
  }

  /**
   * Merges each block that is entered only from earlier code into the block before it, so that a
   * large method needs fewer probes.
   */
  private static List<BasicBlock> joinForwardBlocks(List<BasicBlock> blocks) {
    List<BasicBlock> joined = new ArrayList<>();
    for (BasicBlock block : blocks) {
      if (joined.isEmpty() || block.entry() != EntryKind.FORWARD) {
        joined.add(new BasicBlock(block.entry(), new ArrayList<>()));
      }
      joined.get(joined.size() - 1).instructions().addAll(block.instructions());
    }
    return joined;
  }

  private void chargeBlock(BasicBlock block, boolean isFirst) {
    switch (block.entry()) {
      case FORWARD ->
        insertCharge(
            block,
            charge(block, isFirst ? MeteringCosts.METHOD_STEPS : 0, isFirst ? fieldBytes() : 0));
      case LOOP -> {
        insertBefore(block.first(), probes.withDepth("resume"));
        insertCharge(block, charge(block, 1, 0));
      }
      case HANDLER -> {
        InsnList code = onTopOfStack(probes.withDepth("caught"));
        code.add(charge(block, MeteringCosts.HANDLER_STEPS, 0));
        insertHandlerProbes(block, code);
      }
      case CLEANUP -> insertHandlerProbes(block, onTopOfStack(probes.withDepth("cleaningUp")));
      // This block gets no probe, because the JIT compilers refuse a method in which a call could
      // throw and so skip the release of a monitor.
      case MONITOR_EXIT -> {}
    }
  }

  /**
   * Returns the bytes that a constructor is charged for the instance fields that its class
   * declares, and 0 for any other method.
   */
  private int fieldBytes() {
    long fields = type.fields.stream()
        .filter(field -> (field.access & Opcodes.ACC_STATIC) == 0)
        .count();
    return method.name.equals("<init>") ? (int) fields * MeteringCosts.FIELD_BYTES : 0;
  }

  private InsnList charge(BasicBlock block, int baseSteps, int baseBytes) {
    List<AbstractInsnNode> code = block.instructions();
    int steps = code.size() / MeteringCosts.INSTRUCTIONS_PER_STEP
        + code.stream().mapToInt(MeteringCosts::callSteps).sum();
    int bytes = code.stream().mapToInt(Allocations::fixedBytes).sum();
    steps = baseSteps + (isLarge ? Math.min(steps, LARGE_METHOD_STEPS) : steps);
    bytes = baseBytes + (isLarge ? Math.min(bytes, LARGE_METHOD_BYTES) : bytes);
    InsnList charge = new InsnList();
    if (steps > 0) {
      charge.add(probes.withAmount(isInServicePackage ? "ownStep" : "step", steps));
    }
    if (bytes > 0) {
      charge.add(probes.withAmount("allocate", bytes));
    }
    return charge;
  }

  /**
   * Inserts a block's charge at the block's start, or after its {@code unlock()} call if it has
   * one. The copy of a {@code finally} that runs when nothing was thrown lies outside the try
   * range, so a call that was stopped just before the {@code unlock()} would leave the lock held. A
   * large method is always charged at the start, since its joined blocks have branches that could
   * skip the {@code unlock()}.
   */
  private void insertCharge(BasicBlock block, InsnList charge) {
    block.instructions().stream()
        .filter(
            each -> !isLarge && each instanceof MethodInsnNode call && call.name.equals("unlock"))
        .findFirst()
        .ifPresentOrElse(
            unlock -> method.instructions.insert(unlock, charge),
            () -> insertBefore(block.first(), charge));
  }

  private void insertHandlerProbes(BasicBlock block, InsnList code) {
    HandlerProbes added = new HandlerProbes(block.first(), new LabelNode(), new LabelNode());
    code.insert(added.start());
    code.add(added.end());
    insertBefore(block.first(), code);
    handlerProbes.add(added);
  }

  private void probeInstruction(AbstractInsnNode instruction) {
    insertBefore(instruction, Allocations.probe(instruction, probes));
    if (ControlFlow.isReturn(instruction)) {
      insertBefore(
          instruction,
          isInitializer() ? probes.withMeter("endInitializer") : probes.withDepth("leave"));
    }
    if (!isLarge && MeteringCosts.copiesArgument(instruction)) {
      insertBefore(instruction, onTopOfStack(probes.withMeter("copied")));
    }
    if (!isLarge && MeteringCosts.returnsCopy(instruction)) {
      method.instructions.insert(instruction, onTopOfStack(probes.withMeter("copied")));
    }
    if (instruction instanceof MethodInsnNode call) {
      keepSequential(call);
      if (call.getOpcode() == Opcodes.INVOKEVIRTUAL && givesExceptionText(call.owner, call.desc)) {
        insertBefore(call, onTopOfStack(probes.withMeter("readsText")));
      }
    }
    if (instruction instanceof InvokeDynamicInsnNode dynamic
        && Stream.of(dynamic.bsmArgs)
            .anyMatch(argument -> argument instanceof Handle handle
                && givesExceptionText(handle.getOwner(), handle.getDesc()))) {
      insertBefore(dynamic, probes.withMeter("refersToText"));
    }
  }

  private static boolean givesExceptionText(String owner, String descriptor) {
    return descriptor.equals("()Ljava/lang/String;")
        && owner.matches("javax?/.*(Exception|Error|Throwable)");
  }

  /**
   * Inserts {@code sequential()} after a call that may return a parallel stream. The stream's work
   * would otherwise be split at random between this thread, which is metered, and other threads,
   * which are not.
   */
  private void keepSequential(MethodInsnNode call) {
    String result = Type.getReturnType(call.desc).getInternalName();
    if (result.matches("java/util/stream/\\w*Stream")
        && (call.name.startsWith("parallel")
            || call.owner.equals("java/util/stream/StreamSupport"))) {
      String stream = "java/util/stream/BaseStream";
      method.instructions.insert(
          call,
          list(
              new MethodInsnNode(
                  Opcodes.INVOKEINTERFACE, stream, "sequential", "()L" + stream + ";"),
              new TypeInsnNode(Opcodes.CHECKCAST, result)));
    }
  }

  private void insertBefore(AbstractInsnNode instruction, InsnList code) {
    LabelNode label = labelsOfNew.get(instruction);
    method.instructions.insertBefore(label == null ? instruction : label, code);
  }

  /**
   * Splits a try range so that it does not cover a handler's probes if it would send their
   * exceptions backward. A stopped call could otherwise loop for ever between a probe and a
   * handler.
   */
  private List<TryCatchBlockNode> split(TryCatchBlockNode range) {
    List<TryCatchBlockNode> parts = new ArrayList<>();
    LabelNode start = range.start;
    for (HandlerProbes cut : handlerProbes) {
      if (flow.throwsBackward(range, cut.handler())) {
        if (!flow.instructionAt(range.start).equals(cut.handler())) {
          parts.add(new TryCatchBlockNode(start, cut.start(), range.handler, range.type));
        }
        start = cut.end();
      }
    }
    parts.add(new TryCatchBlockNode(start, range.end, range.handler, range.type));
    return parts;
  }

  /**
   * Wraps a static initializer in a handler that calls {@link Probes#failInitializer}, which
   * restores the thread's previous meter when the initializer throws.
   */
  private void catchInitializerFailure() {
    LabelNode start = new LabelNode();
    LabelNode handler = new LabelNode();
    method.instructions.insert(start);
    method.instructions.add(handler);
    if ((type.version & 0xFFFF) >= Opcodes.V1_6) {
      FrameNode frame =
          new FrameNode(Opcodes.F_NEW, 0, new Object[0], 1, new Object[] {"java/lang/Throwable"});
      amendFrame(frame);
      method.instructions.add(frame);
    }
    method.instructions.add(probes.withMeter("failInitializer"));
    method.instructions.add(new InsnNode(Opcodes.ATHROW));
    method.tryCatchBlocks.add(new TryCatchBlockNode(start, handler, handler, null));
  }
}
