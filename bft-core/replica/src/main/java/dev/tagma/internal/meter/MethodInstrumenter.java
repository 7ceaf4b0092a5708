package dev.tagma.internal.meter;

import static dev.tagma.internal.meter.ProbeCalls.list;
import static dev.tagma.internal.meter.ProbeCalls.onTopOfStack;

import dev.tagma.internal.meter.ControlFlow.Block;
import dev.tagma.internal.meter.ControlFlow.Entry;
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
 * Puts {@link Probes} into one method. Each basic block pays for its steps and objects before it
 * runs.
 *
 * <p>A stopped call cannot go on, because every method, loop and exception handler begins with a
 * probe that throws. What a handler's probe throws can reach only a later handler, so it leaves the
 * method in the end. The exceptions are the handlers that release a lock and rethrow. They still
 * run, or the lock would block the next call for ever.
 */
final class MethodInstrumenter {
  /** The most that a block of a large method is charged, since little of it may run. */
  private static final int LARGE_METHOD_STEPS = Costs.CALL_STEPS;

  private static final int LARGE_METHOD_BYTES = 1_024;

  /** The probes before a handler's first instruction, which lie between two labels. */
  private record HandlerProbes(AbstractInsnNode handler, LabelNode start, LabelNode end) {}

  private final ClassNode type;
  private final MethodNode method;
  private final boolean isOwn;
  private final boolean isLarge;
  private final ControlFlow flow;
  private final ProbeCalls probes;
  private final List<HandlerProbes> handlerProbes = new ArrayList<>();

  /**
   * A stack map frame names an unconstructed object by the label of its NEW, so no probe may come
   * between the two.
   */
  private final Map<AbstractInsnNode, LabelNode> labelsOfNew = new HashMap<>();

  /**
   * Prepares to instrument a method.
   *
   * @param isLarge whether the method has room only for the probes that bound it
   */
  MethodInstrumenter(ClassNode type, MethodNode method, boolean isOwn, boolean isLarge) {
    this.type = type;
    this.method = method;
    this.isOwn = isOwn;
    this.isLarge = isLarge;
    flow = new ControlFlow(method);
    probes = new ProbeCalls(method.maxLocals);
  }

  void instrument() {
    for (AbstractInsnNode node : method.instructions.toArray()) {
      if (node instanceof FrameNode frame) {
        amend(frame);
      }
    }
    List<Block> blocks = isLarge ? joinForwardBlocks(flow.blocks()) : flow.blocks();
    for (Block block : blocks) {
      chargeBlock(block, block.first().equals(blocks.get(0).first()));
      block.instructions().forEach(this::probeInstruction);
    }
    method.tryCatchBlocks = new ArrayList<>(
        method.tryCatchBlocks.stream().flatMap(range -> split(range).stream()).toList());
    if (isInitializer()) {
      catchInitializerFailure();
    }
    method.instructions.insert(probes.begin(isInitializer() ? "beginInitializer" : "meter"));
  }

  private boolean isInitializer() {
    return method.name.equals("<clinit>");
  }

  /** Adds the probes' two local variables to a frame. */
  private void amend(FrameNode frame) {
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

  private static List<Block> joinForwardBlocks(List<Block> blocks) {
    List<Block> joined = new ArrayList<>();
    for (Block block : blocks) {
      if (joined.isEmpty() || block.entry() != Entry.FORWARD) {
        joined.add(new Block(block.entry(), new ArrayList<>()));
      }
      joined.get(joined.size() - 1).instructions().addAll(block.instructions());
    }
    return joined;
  }

  private void chargeBlock(Block block, boolean isFirst) {
    switch (block.entry()) {
      case FORWARD ->
        insertCharge(
            block, charge(block, isFirst ? Costs.METHOD_STEPS : 0, isFirst ? fieldBytes() : 0));
      case LOOP -> {
        insertBefore(block.first(), probes.withDepth("resume"));
        insertCharge(block, charge(block, 1, 0));
      }
      case HANDLER -> {
        InsnList code = onTopOfStack(probes.withDepth("caught"));
        code.add(charge(block, Costs.HANDLER_STEPS, 0));
        insertHandlerProbes(block, code);
      }
      case CLEANUP -> insertHandlerProbes(block, onTopOfStack(probes.withDepth("cleaningUp")));
      // The JIT compilers refuse a method in which a call could skip the release of a monitor.
      case MONITOR_EXIT -> {}
    }
  }

  /** Returns what a constructor pays for the fields that its class declares. */
  private int fieldBytes() {
    long fields = type.fields.stream()
        .filter(field -> (field.access & Opcodes.ACC_STATIC) == 0)
        .count();
    return method.name.equals("<init>") ? (int) fields * Costs.FIELD_BYTES : 0;
  }

  private InsnList charge(Block block, int baseSteps, int baseBytes) {
    List<AbstractInsnNode> code = block.instructions();
    int steps = code.size() / Costs.INSTRUCTIONS_PER_STEP
        + code.stream().mapToInt(Costs::callSteps).sum();
    int bytes = code.stream().mapToInt(Allocations::fixedBytes).sum();
    steps = baseSteps + (isLarge ? Math.min(steps, LARGE_METHOD_STEPS) : steps);
    bytes = baseBytes + (isLarge ? Math.min(bytes, LARGE_METHOD_BYTES) : bytes);
    InsnList charge = new InsnList();
    if (steps > 0) {
      charge.add(probes.withAmount(isOwn ? "ownStep" : "step", steps));
    }
    if (bytes > 0) {
      charge.add(probes.withAmount("allocate", bytes));
    }
    return charge;
  }

  /**
   * Charges at the start of a block, or else after its {@code unlock()}. The copy of a
   * {@code finally} that runs when nothing was thrown lies outside the try range, so a stop just
   * before it would leave the lock held. A large method's blocks have branches, which could skip
   * that place.
   */
  private void insertCharge(Block block, InsnList charge) {
    block.instructions().stream()
        .filter(
            each -> !isLarge && each instanceof MethodInsnNode call && call.name.equals("unlock"))
        .findFirst()
        .ifPresentOrElse(
            unlock -> method.instructions.insert(unlock, charge),
            () -> insertBefore(block.first(), charge));
  }

  private void insertHandlerProbes(Block block, InsnList code) {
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
    if (!isLarge && Costs.copiesArgument(instruction)) {
      insertBefore(instruction, onTopOfStack(probes.withMeter("copied")));
    }
    if (!isLarge && Costs.returnsCopy(instruction)) {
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
   * Makes a parallel stream sequential. Its work would otherwise be split at random between this
   * thread, which is metered, and others, which are not.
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

  /** Cuts out of a try range the handlers' probes whose exceptions it would send backward. */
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

  /** Gives the thread its former meter back when a static initializer throws. */
  private void catchInitializerFailure() {
    LabelNode start = new LabelNode();
    LabelNode handler = new LabelNode();
    method.instructions.insert(start);
    method.instructions.add(handler);
    if ((type.version & 0xFFFF) >= Opcodes.V1_6) {
      FrameNode frame =
          new FrameNode(Opcodes.F_NEW, 0, new Object[0], 1, new Object[] {"java/lang/Throwable"});
      amend(frame);
      method.instructions.add(frame);
    }
    method.instructions.add(probes.withMeter("failInitializer"));
    method.instructions.add(new InsnNode(Opcodes.ATHROW));
    method.tryCatchBlocks.add(new TryCatchBlockNode(start, handler, handler, null));
  }
}
