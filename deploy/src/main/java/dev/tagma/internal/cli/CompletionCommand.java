package dev.tagma.internal.cli;

import dev.tagma.internal.yaml.Spelling;
import java.util.List;
import java.util.stream.Stream;
import picocli.AutoComplete;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;

@Command(
    name = "completion",
    description = "Prints a script that completes these commands in bash and zsh.",
    footer = "To use it in this shell: source <(tagma completion)")
final class CompletionCommand implements Runnable {
  @Override
  public void run() {
    CommandLine all = Main.withCommands("");
    spellChoices(all.getCommandSpec());
    System.out.print(AutoComplete.bash(all.getCommandName(), all));
  }

  /** Left alone, picocli would offer the constants' names in Java. */
  private static void spellChoices(CommandSpec command) {
    for (OptionSpec option : List.copyOf(command.options())) {
      if (option.type().isEnum() && !option.inherited()) {
        List<String> choices = Stream.of(option.type().getEnumConstants())
            .map(constant -> Spelling.of((Enum<?>) constant))
            .toList();
        command.remove(option);
        command.addOption(option.toBuilder().completionCandidates(choices).build());
      }
    }
    command.subcommands().values().forEach(each -> spellChoices(each.getCommandSpec()));
  }
}
