import t from 'tap'
import { endsWithAnnouncement } from '../../../src/core/fix/text/announcements.js'

const FINDING = 'The failure comes from the parser, which drops the last token of each line in the file. '

t.test('an announced action is recognised, alone and after a finding', async (t) => {
  for (const text of [
    "Now I'll update the config so it doesn't crash.",
    'I need to update the test file as well:',
    'Now for the tests:',
    'Let me look at how the parser is called:',
    'Let me confirm that the build passes.',
    'The file says the port is 80. Let me update it.',
    'Why does it fail? Let me check the logs.',
    'Actually, let me check the other file instead.',
    "Let me read the file. Then I'll fix it.",
    'Time to run the tests.',
    '接下来我将运行测试。',
    '設定ファイルを確認します。',
    '파일을 확인해 보겠습니다.',
    'Ich schaue mir jetzt die Datei an.',
    'Je vais maintenant lire le fichier de configuration.',
    'Voy a revisar el archivo de configuración.',
    'Vou executar os testes agora.',
    'Сейчас я проверю файл конфигурации.',
    'Şimdi dosyayı kontrol ediyorum:',
  ])
    for (const prefix of ['', FINDING]) t.ok(endsWithAnnouncement(prefix + text), prefix + text)
})

t.test('answers, plans, promises and deferred actions are not recognised', async (t) => {
  for (const text of [
    "I'll run the tests once you approve.",
    "I'll use tabs from now on.",
    "I'll keep that in mind.",
    "Let's see how it goes.",
    "First I'll read the config. Then I'll fix the parser. Finally I'll run the tests.",
    "Here is the plan:\n\nI'll read the config.",
    "Which file do you mean? I'll read it.",
    "Send me the path and I'll read it.",
    'I need to know which branch you mean.',
    'The options are:',
    "## Usage\n\nNow let's create a server:",
    '如果需要，我再修改这个文件。',
    'この関数は設定を確認します。',
    'Si quieres, voy a revisar el archivo.',
  ])
    for (const prefix of ['', `${FINDING}\n`]) t.notOk(endsWithAnnouncement(prefix + text), prefix + text)
})
