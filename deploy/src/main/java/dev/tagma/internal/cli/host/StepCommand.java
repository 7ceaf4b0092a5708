package dev.tagma.internal.cli.host;

import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.text.Text;
import java.io.IOException;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

/**
 * The hidden command by which root runs one {@link Step} as another user. It reads the step from
 * standard input, and prints the result as its last line. It has no rights but that user's.
 */
@Command(name = StepCommand.NAME, hidden = true)
public final class StepCommand implements Callable<Integer> {
  static final String NAME = "host-step";

  private static final int MAX_STEP_BYTES = 1 << 20;

  @Parameters(paramLabel = "STEP")
  private String name = "";

  @Override
  public Integer call() throws IOException, InterruptedException {
    Class<?> type = Stream.of(Step.class.getPermittedSubclasses())
        .filter(each -> each.getSimpleName().equals(name))
        .findFirst()
        .orElseThrow(() -> new ConfigException("there is no step '" + Text.printable(name) + "'"));
    Step<?> step = (Step<?>) StepCodec.decode(System.in.readNBytes(MAX_STEP_BYTES), type);
    System.out.writeBytes(StepCodec.encode(step.run()));
    System.out.println();
    return 0;
  }
}
