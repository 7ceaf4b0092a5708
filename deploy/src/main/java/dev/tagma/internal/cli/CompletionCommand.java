package dev.tagma.internal.cli;

import dev.tagma.internal.yaml.EnumNames;
import java.util.List;
import java.util.stream.Stream;
import picocli.AutoComplete;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;

/** The {@code tagma completion} command, which prints a shell completion script. */
@Command(
    name = "completion",
    description = "Prints a script that completes these commands in bash and zsh.",
    footer = "To use it in this shell: source <(tagma completion)")
final class CompletionCommand implements Runnable {
  @Override
  public void run() {
    CommandLine all = Main.buildCommandLine("");
    setEnumCompletions(all.getCommandSpec());
    System.out.print(AutoComplete.bash(all.getCommandName(), all));
  }

  /**
   * Makes every enum option offer its values as users type them, such as {@code read-only}. By
   * default picocli would offer the Java names, such as {@code READ_ONLY}.
   */
  private static void setEnumCompletions(CommandSpec command) {
    for (OptionSpec option : List.copyOf(command.options())) {
      if (option.type().isEnum() && !option.inherited()) {
        List<String> choices = Stream.of(option.type().getEnumConstants())
            .map(constant -> EnumNames.of((Enum<?>) constant))
            .toList();
        command.remove(option);
        command.addOption(option.toBuilder().completionCandidates(choices).build());
      }
    }
    command.subcommands().values().forEach(each -> setEnumCompletions(each.getCommandSpec()));
  }
}
