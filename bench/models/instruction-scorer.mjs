// Whether a command of the Macbeth agent follows its instruction. The default export is an `emend eval` scorer.

export function followsInstruction(instruction, { name, input }) {
  const [, speaker] = instruction.match(/^Next, (.*) speaks\.$/) ?? []
  if (speaker) return speaker === (name === 'extra' ? input.name : name)
  return name === (instruction === 'End the scene.' ? 'endScene' : 'narrate')
}

export default ({ expected, json }) => followsInstruction(expected.instruction, json.command)
