package dev.tagma.internal.meter;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Service;
import dev.tagma.internal.cluster.CallBudget;
import dev.tagma.internal.loader.TestJar;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/** Tests the limits on steps, depth and allocation, with services in real jars. */
@Tag("jdk")
class MeterTest {
  private static final String HELPERS = """
      static void spin() { while (true) {} }
      static int recurse() { return 1 + recurse(); }
      static int nest(int n) { return n == 0 ? 0 : 1 + nest(n - 1); }
      static int fail(int n) { if (n == 0) throw new IllegalStateException(); return fail(n - 1); }
      static class Chain { Chain next = new Chain(); }
      static class Wide { long a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p; }
      """;

  @TempDir
  Path folder;

  private Meter meter;

  @ParameterizedTest
  @ValueSource(
      strings = {
        "while (true) {}",
        "int i = 0; do { switch (i++ & 3) { case 0: continue; default: } } while (true);",
        "try { spin(); } catch (Throwable t) {} return 1;",
        "while (true) { try { spin(); } catch (Throwable t) {} }",
        "try { spin(); } finally { return 1; }",
        "try { spin(); } finally { while (true) {} }",
        "try { spin(); } finally { spin(); } return 1;",
        "synchronized (this) { while (true) {} }",
        "while (true) { synchronized (this) { try { spin(); } catch (Throwable t) {} } }",
        "while (true) { try { fail(3); } catch (IllegalStateException e) {} }",
        "return IntStream.iterate(0, i -> i + 1).filter(i -> false).findFirst();",
        "return new Object() { { while (hashCode() == hashCode()) {} } };",
        "new FutureTask<Object>(App::spin, 1).run(); return 1;",
        "return LongStream.range(0, 1L << 60).parallel().map(i -> i + 1).sum();",
        "Map<Integer, Integer> map = new HashMap<>(); for (int i = 0; ; i++) map.put(i, i);"
      })
  void anEndlessLoopRunsOutOfSteps(String body) throws IOException {
    assertExceeds(service(body, HELPERS), "the call took more than 100000 steps (call-steps)");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "return recurse();",
        "return new Chain();",
        "try { return answer(input); } catch (Throwable t) { return answer(input); }",
        "try { return answer(input); } finally { answer(input); }",
        "return Optional.of(input).map(this::answer);"
      })
  void recursionRunsOutOfDepth(String body) throws IOException {
    assertExceeds(
        service(body, HELPERS), "the call nested more than 100 methods deep (call-depth)");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "return new long[Integer.MAX_VALUE];",
        "return new Object[Integer.MAX_VALUE];",
        "return new int[1_000][1_000];",
        "return new byte[1 << 30][1 << 30][1 << 30];",
        "return new byte[1 << 30][0];",
        "return new byte[1 << 30][-1];",
        "Object kept; while (true) kept = new long[100];",
        "Object kept; while (true) kept = new Wide();",
        "byte[] bytes = new byte[10_000]; while (true) bytes.clone();",
        "String text = \"x\"; while (true) text += text;",
        "StringBuilder b = new StringBuilder(); String s = \"x\".repeat(9_999); while (true) b.append(s);",
        "Bytes all = Bytes.utf8(\"x\"); while (true) all = all.concat(all);"
      })
  void allocationRunsOutBeforeTheHeapDoes(String body) throws IOException {
    assertExceeds(
        service(body, HELPERS),
        "the call allocated more than 1048576 bytes (call-allocated-bytes)");
  }

  @Test
  void theLimitIsReportedThoughAFinallyThrowsSomethingElse() throws IOException {
    Service service = service("try { spin(); } finally { throw new Error(\"mine\"); }", HELPERS);

    assertThatThrownBy(() -> run(service, "")).hasMessage("mine");
    assertThat(meter.exceeded().orElseThrow()).contains("call-steps");
  }

  @Test
  void theDepthLimitIsExact() throws IOException {
    Service service = service("return nest(Integer.parseInt(input.toUtf8()));", HELPERS);

    // The service's methods query and answer take two frames, and nest(97) takes 98, which is
    // exactly the limit of 100.
    assertThat(run(service, "97")).isEqualTo("97");
    assertThatThrownBy(() -> run(service, "98")).hasMessageContaining("call-depth");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "try { fail(60); } catch (IllegalStateException e) { nest(60); }",
        "new FutureTask<>(() -> fail(60)).run();"
      })
  void methodsThatThrewNoLongerCountAsDepth(String loopBody) throws IOException {
    Service service =
        service("for (int i = 0; i < 9; i++) { " + loopBody + " } return 1;", HELPERS);

    assertThat(run(service, "")).isEqualTo("1");
  }

  @Test
  void instrumentedCodeComputesWhatItDidBefore() throws IOException {
    Service service =
        service("""
        long wide = 1L << 40;
        int[][][] cube = new int[2][3][];
        if (wide > 0) { new StringBuilder(input.isEmpty() ? "a" : "b"); }
        try { cube[0][0] = new int[input.size() - 1]; } catch (NegativeArraySizeException e) { wide++; }
        return wide + " " + cube.length + cube[1].length + " " + new Pair(input.isEmpty());
        """, "record Pair(int a, double b) { Pair(boolean x) { this(x ? 1 : 2, 0.5); } }");

    assertThat(run(service, "")).isEqualTo("1099511627777 23 Pair[a=1, b=0.5]");
  }

  @Test
  void theDefaultBudgetLetsAServiceReadEachByteOfTheLargestPayload() throws IOException {
    Service service = service("""
        String text = input.toUtf8();
        StringBuilder copy = new StringBuilder();
        for (int i = 0; i < input.size(); i++) {
          if (Character.isLetter(text.charAt(i))) copy.append((char) input.byteAt(i));
        }
        return copy.length();
        """, "");

    assertThat(new Meter(CallBudget.DEFAULT).run(() -> TestJar.call(service, "x".repeat(4 << 20))))
        .isEqualTo("4194304");
  }

  @Test
  void aStoppedCallReleasesItsLockWhereverItStops() throws IOException {
    Service service = service(
        """
        if (input.isEmpty()) return LOCK.isLocked();
        while (true) { LOCK.lock(); try { if (input.size() > 1) input.hashCode(); } finally { LOCK.unlock(); } }
        """,
        "static final java.util.concurrent.locks.ReentrantLock LOCK = new java.util.concurrent.locks.ReentrantLock();");

    for (int steps = 1_000; steps < 1_200; steps++) {
      Meter small = new Meter(new CallBudget(steps, 100, 1 << 20, 0, 0));
      assertThatThrownBy(() -> small.run(() -> TestJar.call(service, "loop")))
          .hasMessageContaining("call-steps");
      assertThat(run(service, "")).isEqualTo("false");
    }
  }

  @Test
  void anotherThreadCanCancelACall() throws Exception {
    Service service = service("while (true) { try { spin(); } catch (Throwable t) {} }", HELPERS);
    Meter endless = new Meter(CallBudget.MAX);
    CountDownLatch started = new CountDownLatch(1);
    CompletableFuture<String> call = CompletableFuture.supplyAsync(() -> endless.run(() -> {
      started.countDown();
      return TestJar.call(service, "");
    }));

    started.await();
    endless.cancel();

    assertThatThrownBy(call::join).hasMessageContaining("cancelled");
    assertThat(endless.exceeded()).isEmpty();
  }

  @Test
  void theFirstLimitIsReportedAndACallThatSwallowsItHasNoResult() {
    meter = new Meter(CallBudget.MIN);

    assertThatThrownBy(() -> meter.run(() -> {
          new FutureTask<>(() -> meter.stopForLimit("first"), 0).run();
          new FutureTask<>(() -> meter.stopForLimit("second"), 0).run();
          return "a result";
        }))
        .isInstanceOf(CallStoppedError.class);
    assertThat(meter.exceeded()).contains("first");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "try { throw new OutOfMemoryError(); } catch (Throwable t) { return 1; }",
        "try { throw new RuntimeException(new NoClassDefFoundError()); } catch (Exception e) { return 1; }",
        "try { throw new java.io.IOError(null); } finally { return 1; }",
        "try { try { throw new StackOverflowError(); } finally { fail(0); } } catch (Exception e) { return 1; }"
      })
  void anErrorOfTheJvmIsReportedThoughTheServiceHidesIt(String body) throws IOException {
    assertThat(run(service(body, HELPERS), "")).isEqualTo("1");
    assertThat(meter.caughtJvmError()).isPresent();
  }

  @Test
  void aStaticInitializerIsNotChargedToTheCallThatRunsIt() throws IOException {
    Service service = service("return Table.sum;", """
        static class Table {
          static long sum;
          static {
            for (int i = 0; i < 1_000_000; i++) sum++;
            try { throw new NoClassDefFoundError("an optional library"); } catch (Throwable t) {}
          }
        }
        """);

    assertThat(run(service, "")).isEqualTo("1000000");
    assertThat(meter.caughtJvmError()).isEmpty();
    long cold = meter.ownSteps();
    run(service, "");
    assertThat(meter.ownSteps()).isEqualTo(cold).isPositive();
  }

  @ParameterizedTest
  @ValueSource(strings = {"spin();", "if (true) throw new AssertionError();"})
  void aFailedStaticInitializerGivesALinkageErrorOnTheFirstUseAndOnLaterOnes(String code)
      throws IOException {
    Service service = service(
        "return new Broken();", HELPERS + "static class Broken { static { " + code + " } }");

    assertThatThrownBy(() -> run(service, "")).isInstanceOf(LinkageError.class);
    assertThat(meter.exceeded()).isEmpty();
    assertThatThrownBy(() -> run(service, "")).isInstanceOf(LinkageError.class);
  }

  @Test
  void codeRunsWithoutLimitsOutsideACall() throws IOException {
    Service service = service("return sum + nest(500);", HELPERS + "final int sum = nest(500);");
    assertThatThrownBy(() -> run(service, "")).hasMessageContaining("call-depth");

    assertThat(TestJar.call(service, "")).isEqualTo("1000");
  }

  @Test
  void ownStepsCountOnlyTheServicesPackage() throws IOException {
    Service service = new TestJar(folder)
        .compile(
            TestJar.service("return com.acme.lib.Counter.upTo(input.size());", ""),
            "package com.acme.lib; public class Counter {"
                + " public static int upTo(int n) { int i = 0; while (i < n) i++; return i; } }")
        .load();

    run(service, "x");
    long few = meter.ownSteps();
    run(service, "x".repeat(10_000));

    assertThat(meter.ownSteps()).isEqualTo(few).isPositive();
    assertThatThrownBy(() -> run(service, "x".repeat(200_000))).hasMessageContaining("call-steps");
  }

  @Test
  void aMethodWithRoomForFewProbesIsStillBounded() throws IOException {
    String filler = "if (n == 1) input.hashCode();".repeat(6_000);

    assertExceeds(service("int n = 0; " + filler + " while (true) {}", ""), "call-steps");
  }

  @Test
  void aMethodWithNoRoomForProbesIsRefusedByName() {
    // Each n++ compiles to three bytes, so the method just fits the JVM's limit of 65,535 bytes
    // without probes.
    String body = "int n = 0; " + "n++;".repeat(21_842) + " return null;";

    assertThatThrownBy(() -> service(body, ""))
        .hasMessageContainingAll("com.acme.App.answer", "64 KiB", "split it");
  }

  @Test
  void anOldClassFileWithASubroutineAndAHandlerThatCoversItselfIsBounded() throws IOException {
    ClassWriter old = new ClassWriter(ClassWriter.COMPUTE_MAXS);
    old.visit(Opcodes.V1_4, Opcodes.ACC_PUBLIC, "com/acme/Old", null, "java/lang/Object", null);
    old.visitMethod(Opcodes.ACC_STATIC, "<clinit>", "()V", null, null).visitInsn(Opcodes.RETURN);
    MethodVisitor code = old.visitMethod(Opcodes.ACC_STATIC, "run", "()V", null, null);
    Label start = new Label();
    Label handler = new Label();
    Label subroutine = new Label();
    code.visitTryCatchBlock(start, subroutine, handler, null);
    code.visitLabel(start);
    code.visitJumpInsn(Opcodes.JSR, subroutine);
    code.visitInsn(Opcodes.ACONST_NULL);
    code.visitInsn(Opcodes.ATHROW);
    code.visitLabel(handler);
    code.visitInsn(Opcodes.ATHROW);
    code.visitLabel(subroutine);
    code.visitVarInsn(Opcodes.ASTORE, 0);
    code.visitVarInsn(Opcodes.RET, 0);
    code.visitMaxs(0, 0);
    Service service = new TestJar(folder)
        .compile(
            TestJar.service("Old.run(); return 1;", ""),
            "package com.acme; class Old { static void run() {} }")
        .put("com/acme/Old.class", old.toByteArray())
        .load();

    assertExceeds(service, "call-steps");
  }

  private Service service(String body, String members) throws IOException {
    return new TestJar(folder).compile(TestJar.service(body, members)).load();
  }

  private String run(Service service, String input) {
    meter = new Meter(CallBudget.MIN);
    return meter.run(() -> TestJar.call(service, input));
  }

  private void assertExceeds(Service service, String message) {
    assertThatThrownBy(() -> run(service, "")).isInstanceOf(CallStoppedError.class);
    assertThat(meter.exceeded().orElseThrow()).contains(message);
    assertThat(meter.caughtJvmError()).isEmpty();
  }
}
